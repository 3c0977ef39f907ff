#include "model/io/utf8.h"

#include <utility>

namespace coild::model {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct Sequence {
    std::size_t present;  ///< How many bytes are a correct start of a character.
    std::size_t needed;   ///< How many that character has.
};

// The ranges are those of table 3-7 in the Unicode Standard. The narrower ones for the second byte
// rule out overlong forms, surrogates and values above U+10FFFF.
Sequence first_sequence(std::string_view bytes) {
    const auto lead = static_cast<unsigned char>(bytes[0]);
    if (lead < 0x80) return {1, 1};
    if (lead < 0xC2 || lead > 0xF4) return {0, 1};
    Sequence sequence{1, lead < 0xE0 ? 2U : lead < 0xF0 ? 3U : 4U};
    int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (; sequence.present < sequence.needed && sequence.present < bytes.size();
         ++sequence.present) {
        const auto byte = static_cast<unsigned char>(bytes[sequence.present]);
        if (byte < low || byte > high) break;
        low = 0x80;
        high = 0xBF;
    }
    return sequence;
}

bool continues_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

}  // namespace

std::string_view character_at(std::string_view text, std::size_t begin) {
    std::size_t end = begin + 1;
    while (end < text.size() && continues_character(text[end])) ++end;
    return text.substr(begin, end - begin);
}

std::string_view character_before(std::string_view text, std::size_t end) {
    if (end == 0) return {};
    std::size_t begin = end - 1;
    while (begin > 0 && continues_character(text[begin])) --begin;
    return text.substr(begin, end - begin);
}

char32_t code_point_of(std::string_view character) {
    const auto lead = static_cast<unsigned char>(character[0]);
    char32_t code_point = character.size() == 1 ? lead : lead & (0x7F >> character.size());
    for (const char byte : character.substr(1)) code_point = code_point << 6 | (byte & 0x3F);
    return code_point;
}

std::string utf8_of(char32_t code_point) {
    if (code_point < 0x80) return {static_cast<char>(code_point)};
    std::string bytes(code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4, '\0');
    for (std::size_t at = bytes.size() - 1; at > 0; --at, code_point >>= 6) {
        bytes[at] = static_cast<char>(0x80 | (code_point & 0x3F));
    }
    bytes[0] = static_cast<char>(0xFF00U >> bytes.size() | code_point);
    return bytes;
}

std::size_t valid_utf8_length(std::string_view bytes) {
    std::size_t length = 0;
    while (length < bytes.size()) {
        const Sequence sequence = first_sequence(bytes.substr(length));
        if (sequence.present < sequence.needed) break;
        length += sequence.present;
    }
    return length;
}

std::string Utf8Stream::push(std::string_view bytes) {
    const std::string joined = std::exchange(held_, {}).append(bytes);
    std::string_view rest = joined;
    std::string text;
    while (true) {
        const std::size_t valid = valid_utf8_length(rest);
        text += rest.substr(0, valid);
        rest.remove_prefix(valid);
        if (rest.empty()) return text;

        const std::size_t started = first_sequence(rest).present;
        if (started == rest.size()) {
            held_ = rest;
            return text;
        }
        text += replacement_character;
        rest.remove_prefix(started > 0 ? started : 1);
    }
}

std::string Utf8Stream::finish() {
    return std::exchange(held_, {}).empty() ? "" : std::string(replacement_character);
}

std::string repair_utf8(std::string_view bytes) {
    Utf8Stream stream;
    std::string text = stream.push(bytes);
    return text += stream.finish();
}

}  // namespace coild::model
