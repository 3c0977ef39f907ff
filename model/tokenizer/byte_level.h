// Byte-level vocabularies spell each byte as one visible character: a space is "Ġ", for example.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace coild::model {

/// The character that spells `byte`, in UTF-8.
std::string spell_byte(std::uint8_t byte);

/// The bytes that valid UTF-8 spells. If it has a character outside the alphabet, it stands for
/// itself.
std::string spelt_bytes(std::string_view spelling);

}  // namespace coild::model
