#pragma once

#include <cstddef>
#include <vector>

#include "model/tokenizer/tokenizer.h"

namespace coild::pipe {

/// The tokens' text as the kernels read it: a kernels::TokenBytes for each token, one more that
/// marks the end, and then the bytes. The text of a special token starts with
/// Automaton::special_byte, so ordinary text cannot match it.
std::vector<std::byte> token_bytes_table(const model::Tokenizer& tokenizer);

}  // namespace coild::pipe
