#include "model/io/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>

namespace coild::model {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct DecodedCharacter {
    utf8proc_int32_t code_point = 0;
    utf8proc_ssize_t length = 1;  ///< Negative if the bytes do not start with a whole character.
};

DecodedCharacter first_character(std::string_view bytes) {
    DecodedCharacter first{static_cast<unsigned char>(bytes[0])};
    if (first.code_point < 0x80) return first;
    first.length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()),
                                    std::ssize(bytes), &first.code_point);
    return first;
}

/// `bytes` does not start with a whole character. Returns how many of its first bytes could still
/// be completed to one. It is enough to try the lowest and the highest continuation byte, as every
/// valid range of them includes one of the two.
std::size_t unfinished_length(std::string_view bytes) {
    for (std::size_t length = std::min<std::size_t>(bytes.size(), 3); length > 0; --length) {
        for (const char filler : {'\x80', '\xBF'}) {
            if (first_character(std::string(bytes.substr(0, length)).append(3, filler)).length > 0)
                return length;
        }
    }
    return 0;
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

std::size_t count_characters(std::string_view text) {
    return text.size() - std::ranges::count_if(text, continues_character);
}

char32_t code_point_of(std::string_view character) {
    return first_character(character).code_point;
}

std::string utf8_of(char32_t code_point) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto length =
        utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
    return {bytes.begin(), bytes.begin() + length};
}

std::size_t valid_utf8_length(std::string_view bytes) {
    std::size_t valid = 0;
    while (valid < bytes.size()) {
        const auto length = first_character(bytes.substr(valid)).length;
        if (length < 0) break;
        valid += length;
    }
    return valid;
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

        const std::size_t started = unfinished_length(rest);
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
