#pragma once

#include <string>
#include <string_view>

namespace coild::model {

/// Turns bytes that arrive in arbitrary pieces into pieces of valid UTF-8. The pieces join to the
/// same text wherever the bytes were cut.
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

/// In valid UTF-8, the character that starts at `begin`. At the end there is none.
std::string_view character_at(std::string_view text, std::size_t begin);

/// In valid UTF-8, the character that stops short of `end`. At the start there is none.
std::string_view character_before(std::string_view text, std::size_t end);

/// The number of a valid character.
char32_t code_point_of(std::string_view character);

std::string utf8_of(char32_t code_point);

/// What a Utf8Stream makes of `bytes` from start to finish.
std::string repair_utf8(std::string_view bytes);

}  // namespace coild::model
