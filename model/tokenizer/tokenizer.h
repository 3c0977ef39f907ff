#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/checkpoint/model_files.h"
#include "model/tokenizer/marked_text.h"
#include "model/tokenizer/token.h"

namespace coild::model {

/// Byte-pair encoding, byte-level or in SentencePiece's style. Copies share their tables, and all
/// const members are safe to call from several threads.
class Tokenizer {
public:
    /// Reads tokenizer.json, or else vocab.json and merges.txt.
    Tokenizer(const std::string& origin, const ModelFiles& files);
    explicit Tokenizer(const std::filesystem::path& folder);

    /// One more than the highest token id.
    std::size_t size() const;

    /// The text's own tokens. Throws std::invalid_argument, with the byte's offset, if `text` is
    /// not UTF-8.
    std::vector<Token> encode(std::string_view text) const;

    /// The same, within the tokens that the model expects around a text, such as a start token.
    std::vector<Token> encode_prompt(std::string_view text) const;

    /// Like `encode`, but a token in `guarded` stays text wherever any of it is quoted.
    std::vector<Token> encode(const MarkedText& text, const TokenSet& guarded) const;

    /// The bytes that a token stands for; they may be part of a character. An id that is no
    /// token has none.
    std::string_view bytes(Token token) const;

    /// The same for the first token of a text, without a space that encoding put before it.
    std::string_view opening_bytes(Token token) const;

    /// A whole text, in valid UTF-8: bytes that form no character become U+FFFD. Special tokens are
    /// kept.
    std::string decode(std::span<const Token> tokens) const;

    /// The tokens that are matched whole before a text is cut into words, and the special ones
    /// among them.
    const TokenSet& added_tokens() const;
    const TokenSet& special_tokens() const;
    bool is_special(Token token) const { return special_tokens().contains(token); }

private:
    struct Parts;
    std::shared_ptr<const Parts> parts_;
};

}  // namespace coild::model
