#include "model/tokenizer/byte_level.h"

#include <array>

#include "model/io/utf8.h"

namespace coild::model {
namespace {

struct ByteAlphabet {
    std::array<int, 256> character_of{};
    std::array<int, 256 + 68> byte_of{};  ///< It is -1 for a code point that is no byte.
};

// A byte that is visible in Latin-1 stands for itself. The other 68 take U+0100 onwards.
constexpr ByteAlphabet byte_alphabet = [] {
    ByteAlphabet alphabet;
    alphabet.byte_of.fill(-1);
    for (int byte = 0, spare = 256; byte < 256; ++byte) {
        const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
        alphabet.character_of[byte] = visible ? byte : spare++;
        alphabet.byte_of[alphabet.character_of[byte]] = byte;
    }
    return alphabet;
}();

}  // namespace

std::string byte_to_character(std::uint8_t byte) {
    return utf8_of(byte_alphabet.character_of[byte]);
}

std::string characters_to_bytes(std::string_view text) {
    std::string bytes;
    for (std::size_t at = 0; at < text.size();) {
        const std::string_view character = character_at(text, at);
        const char32_t code_point = code_point_of(character);
        at += character.size();
        if (code_point >= byte_alphabet.byte_of.size() || byte_alphabet.byte_of[code_point] < 0) {
            return std::string(text);
        }
        bytes += static_cast<char>(byte_alphabet.byte_of[code_point]);
    }
    return bytes;
}

}  // namespace coild::model
