#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/io/json_file.h"

namespace coild::model {

/// SentencePiece's precompiled normalizer: a double-array trie from texts to their replacements.
class CharacterMap {
public:
    /// `encoded` is base64 of the trie's size in bytes, the trie, and the replacements, each of
    /// which ends with a zero byte.
    explicit CharacterMap(JsonValue encoded);

    /// Replaces each short grapheme that the map has, or else each of its characters.
    std::string operator()(std::string_view text) const;

private:
    /// The replacement of the shortest entry that `text` starts with, as in `tokenizers`.
    std::optional<std::string_view> find(std::string_view text) const;

    std::vector<std::uint32_t> trie_;
    std::string replacements_;
};

}  // namespace coild::model
