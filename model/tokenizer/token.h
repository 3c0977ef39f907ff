#pragma once

#include <cstdint>
#include <unordered_set>

namespace coild::model {

using Token = std::int32_t;
using TokenSet = std::unordered_set<Token>;

/// Every token id is below this. The largest vocabularies in use have a quarter as many tokens.
inline constexpr Token max_vocabulary = 1 << 20;

}  // namespace coild::model
