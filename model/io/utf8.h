#pragma once

#include <string>
#include <string_view>

namespace coild::model {

/// Whether a byte is one of those after a character's first.
inline bool continues_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

/// Turns bytes that arrive in arbitrary pieces into pieces of valid UTF-8. The joined output is the
/// same wherever the input was cut.
class Utf8Stream {
public:
    /// Returns the characters that `bytes` completes. Only bytes that can never become part of a
    /// character turn into U+FFFD; the start of an unfinished one is held back.
    std::string push(std::string_view bytes);

    /// Returns U+FFFD if a character is unfinished, else nothing.
    std::string finish();

private:
    std::string held_;
};

/// The length of the longest prefix of `bytes` that is made of whole, valid characters.
std::size_t valid_utf8_length(std::string_view bytes);

/// Returns the character of valid UTF-8 that starts at `begin`. It is empty at the end of the text.
std::string_view character_at(std::string_view text, std::size_t begin);

/// Returns the character of valid UTF-8 that ends just before `end`. It is empty at the start.
std::string_view character_before(std::string_view text, std::size_t end);

/// `text` must be valid UTF-8.
std::size_t count_characters(std::string_view text);

/// `character` must be one valid character.
char32_t code_point_of(std::string_view character);

std::string utf8_of(char32_t code_point);

/// Replaces the bytes that form no character with U+FFFD, as a Utf8Stream does.
std::string repair_utf8(std::string_view bytes);

}  // namespace coild::model
