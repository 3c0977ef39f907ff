// The names of a split GGUF model's files, which end like -00001-of-00003.gguf.
#pragma once

#include <string>
#include <vector>

namespace coild::model {

/// The names of all the parts if `name` is that of one part, or else `name` alone.
std::vector<std::string> gguf_parts(const std::string& name);

/// Whether `name` is that of a part other than the first.
bool is_later_gguf_part(const std::string& name);

}  // namespace coild::model
