// Helpers for writing error messages about model files.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace coild::model {

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
    throw std::runtime_error(fmt::format(message, std::forward<Arguments>(arguments)...));
}

inline constexpr std::string_view not_implemented = "coild does not implement this option";

/// 1234567 becomes "1,234,567".
std::string with_commas(std::uint64_t number);

/// Makes text from a file or a server fit for a message: short, valid UTF-8, and without control
/// characters that a terminal or a log would act on.
std::string printable(std::string_view text);

}  // namespace coild::model
