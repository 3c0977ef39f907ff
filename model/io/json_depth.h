#pragma once

#include <cstdint>
#include <string_view>

namespace coild::model {

/// Whether JSON text has more than `max_depth` lists and objects open at once. It takes any bytes
/// and builds nothing, so it can guard a parser whose trees are walked by recursion.
bool nests_deeper_than(std::string_view text, std::uint32_t max_depth);

}  // namespace coild::model
