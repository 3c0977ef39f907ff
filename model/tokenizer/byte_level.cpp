#include "model/tokenizer/byte_level.h"

#include <array>

#include "model/io/utf8.h"

namespace coild::model {
namespace {

struct ByteAlphabet {
    std::array<int, 256> character_of{};
    std::array<int, 256 + 68> byte_of{};  ///< -1 for a code point that spells no byte.
};

// Bytes that are visible in Latin-1 spell themselves, and the other 68 take U+0100 onwards.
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

std::string spell_byte(std::uint8_t byte) {
    return utf8_of(byte_alphabet.character_of[byte]);
}

std::string spelt_bytes(std::string_view spelling) {
    std::string bytes;
    for (std::size_t at = 0; at < spelling.size();) {
        const std::string_view character = character_at(spelling, at);
        const char32_t code_point = code_point_of(character);
        at += character.size();
        if (code_point >= byte_alphabet.byte_of.size() || byte_alphabet.byte_of[code_point] < 0) {
            return std::string(spelling);
        }
        bytes += static_cast<char>(byte_alphabet.byte_of[code_point]);
    }
    return bytes;
}

}  // namespace coild::model
