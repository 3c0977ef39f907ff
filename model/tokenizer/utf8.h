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

/// What a Utf8Stream makes of `bytes` from start to finish.
std::string repair_utf8(std::string_view bytes);

}  // namespace coild::model
