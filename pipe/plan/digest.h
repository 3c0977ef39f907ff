#pragma once

#include <string>
#include <string_view>

#include <spdlog/fmt/fmt.h>
#include <xxhash.h>

namespace coild::pipe {

/// A short name for some content, as 16 hexadecimal digits. It is no defence against forgery.
inline std::string digest(std::string_view content) {
    return fmt::format("{:016x}", XXH3_64bits(content.data(), content.size()));
}

}  // namespace coild::pipe
