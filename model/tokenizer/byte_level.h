// A byte-level vocabulary writes each byte as one visible character: a space is "Ġ", for example.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace coild::model {

/// Returns the character that stands for `byte`, in UTF-8.
std::string byte_to_character(std::uint8_t byte);

/// Returns the bytes that a token's text stands for. A text with any character outside the
/// byte-level alphabet stands for its own UTF-8.
std::string characters_to_bytes(std::string_view text);

}  // namespace coild::model
