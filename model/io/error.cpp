#include "model/io/error.h"

#include <fmt/format.h>

#include "model/io/utf8.h"

namespace coild::model {

std::string with_commas(std::uint64_t number) {
    return fmt::format("{}", fmt::group_digits(number));
}

std::string printable(std::string_view text) {
    constexpr std::size_t max_bytes = 200;
    const std::string valid = repair_utf8(text.substr(0, max_bytes));
    std::string shown;
    for (std::size_t at = 0; at < valid.size();) {
        const std::string_view character = character_at(valid, at);
        const std::uint32_t point = code_point_of(character);
        if (point < 0x20 || point == 0x7F) {
            shown += fmt::format("\\x{:02x}", point);
        } else if (point >= 0x80 && point < 0xA0) {
            shown += fmt::format("\\u{:04x}", point);
        } else {
            shown += character;
        }
        at += character.size();
    }
    return text.size() > max_bytes ? shown + "..." : shown;
}

}  // namespace coild::model
