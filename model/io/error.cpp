#include "model/io/error.h"

#include "model/io/utf8.h"

namespace coild::model {

std::string with_commas(std::uint64_t number) {
    std::string digits = std::to_string(number);
    for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
    return digits;
}

std::string printable(std::string_view text) {
    constexpr std::size_t max_bytes = 200;
    const std::string valid = repair_utf8(text.substr(0, max_bytes));
    std::string shown;
    for (std::size_t at = 0; at < valid.size(); ++at) {
        const auto byte = static_cast<unsigned char>(valid[at]);
        if (byte < 0x20 || byte == 0x7F) {
            shown += fmt::format("\\x{:02x}", byte);
        } else if (byte == 0xC2 && static_cast<unsigned char>(valid[at + 1]) < 0xA0) {
            shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(valid[++at]));
        } else {
            shown += valid[at];
        }
    }
    return text.size() > max_bytes ? shown + "..." : shown;
}

}  // namespace coild::model
