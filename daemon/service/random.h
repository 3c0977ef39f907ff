#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace coild::daemon {

/// The seed is below 2^53, so that it survives a client that reads every number as a double.
std::int64_t random_seed();

/// `prefix`, `separator` and 32 hexadecimal digits.
std::string random_id(std::string_view prefix, char separator = '-');

}  // namespace coild::daemon
