// A tokenizer as plain data, whichever files it came from.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/formats/json_file.h"
#include "model/token.h"

namespace coild::model {

inline constexpr JsonLimits tokenizer_file_limits{.max_bytes = 64 << 20};

/// Text that becomes one token wherever it appears, before the rest is cut into words.
struct AddedToken {
    std::string text;
    bool single_word = false;  ///< It does not count next to a letter, a digit or an underscore.
    bool lstrip = false;       ///< It swallows the white space before it.
    bool rstrip = false;       ///< It swallows the white space after it.
    bool normalized = false;   ///< It is looked for only between the tokens that are not.
};

/// The vocabulary, the merges and the unknown token are spelt in the byte-level alphabet.
struct TokenizerDefinition {
    std::string source;  ///< The file to name in errors.
    std::vector<std::pair<std::string, Token>> vocabulary;
    std::vector<std::pair<std::string, std::string>> merges;  ///< The first is applied first.
    std::optional<std::string> unknown_token;  ///< Without one, a byte with no token is dropped.
    bool fuse_unknown = false;
    std::vector<AddedToken> added_tokens;  ///< Those outside the vocabulary are numbered in order.
    bool add_prefix_space = false;
    bool split_words = true;
};

/// Refuses by name any component that coild does not implement.
TokenizerDefinition read_tokenizer_json(const std::filesystem::path& path);

/// Reads vocab.json and merges.txt, and the settings that `transformers` keeps beside them.
TokenizerDefinition read_vocab_files(const std::filesystem::path& folder);

/// The parts that both kinds of file write alike.
std::vector<std::pair<std::string, Token>> read_vocabulary(JsonValue vocabulary);
AddedToken read_added_token(JsonValue token, bool special);
std::optional<std::pair<std::string, std::string>> split_merge(std::string_view line);

}  // namespace coild::model
