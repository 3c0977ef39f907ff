// What the translations of each kind of GGUF tokenizer share.
#pragma once

#include <algorithm>
#include <optional>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "model/gguf/gguf_file.h"
#include "model/io/json.h"

namespace coild::model {

enum class TokenKind { normal = 1, unknown, control, user_defined, unused, byte };

/// A file's tokens, without the unused ones that pad the list to the embedding's length.
struct GgufTokens {
    explicit GgufTokens(const GgufMetadata& metadata)
        : texts(metadata.texts("tokenizer.ggml.tokens")) {
        const char* key = "tokenizer.ggml.token_type";
        kinds.assign(texts.size(), TokenKind::normal);
        if (metadata.has(key)) {
            std::ranges::transform(
                metadata.numbers(key, texts.size()), kinds.begin(), [](double kind) {
                    return static_cast<TokenKind>(static_cast<int>(std::clamp(kind, 1.0, 6.0)));
                });
        }
        while (!kinds.empty() && kinds.back() == TokenKind::unused) kinds.pop_back();
        if (kinds.empty()) metadata.refuse("tokenizer.ggml.tokens", "a model needs tokens");
    }

    std::size_t size() const { return kinds.size(); }

    std::optional<std::int64_t> named(const GgufMetadata& metadata, std::string_view role) const {
        const std::string key = fmt::format("tokenizer.ggml.{}_token_id", role);
        // Older converters wrote -1, as an unsigned number, for a token that a model lacks.
        if (!metadata.has(key) || metadata.number(key) == 0xFFFFFFFF) return std::nullopt;
        return metadata.integer(key, 0, std::ssize(texts) - 1);
    }

    const std::vector<std::string>& texts;
    std::vector<TokenKind> kinds;
};

inline Json json_literal(std::string_view text) {
    return parse_json(text, "A part of the GGUF file's tokenizer");
}

/// A GGUF file only names its pre-tokenizer, so the steps are filled in here. Returns whether this
/// kind of tokenizer adds a start token by default.
bool describe_byte_level(const GgufMetadata& metadata, Json& tokenizer, Json& bpe);

/// The converter marks the tokens that start a word, where WordPiece marks those that do not.
std::string word_piece_text(const std::string& text, TokenKind kind);

/// The tokenizer.json of an encoder, but for its added tokens: WordPiece for the kind `bert`, and
/// Unigram for `t5`.
Json word_piece_json(const GgufMetadata& metadata, const GgufTokens& tokens);
Json unigram_json(const GgufMetadata& metadata, const GgufTokens& tokens);

}  // namespace coild::model
