#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/checkpoint/model_files.h"
#include "model/tokenizer/marked_text.h"
#include "model/tokenizer/token.h"

namespace coild::model {

/// Two texts as one input.
struct TokenPair {
    std::vector<Token> tokens;
    std::optional<std::uint32_t> second_type_from;  ///< Where the tokens of the second type start.
};

/// Byte-pair encoding, WordPiece or Unigram. Copies share their tables, and all
/// const members are safe to call from several threads.
class Tokenizer {
public:
    /// Reads tokenizer.json, or else vocab.json and merges.txt. A last added token whose text is
    /// `omitted` is left out.
    Tokenizer(const std::string& origin, const ModelFiles& files, std::string_view omitted = "");
    explicit Tokenizer(const std::filesystem::path& folder);

    /// One more than the highest token id.
    std::size_t size() const;

    /// Returns the text's tokens and no others. Throws std::invalid_argument, with the byte's
    /// offset, if `text` is not UTF-8.
    std::vector<Token> encode(std::string_view text) const;

    /// Like `encode`, but adds the tokens that the model expects around a prompt, such as a start
    /// token.
    std::vector<Token> encode_prompt(std::string_view text) const;

    /// Shortens a prompt to `limit` tokens, and keeps those that `encode_prompt` puts at its end.
    void truncate(std::vector<Token>& prompt, std::size_t limit) const;

    /// Whether the tokenizer says how to join two texts.
    bool takes_pairs() const;

    /// Joins the tokens of two texts. To stay within `limit`, the longer loses its end first.
    TokenPair join(std::span<const Token> first, std::span<const Token> second,
                   std::size_t limit) const;

    /// Like `encode`, but a token in `guarded` is encoded as plain text wherever any of its bytes
    /// is untrusted.
    std::vector<Token> encode(const MarkedText& text, const TokenSet& guarded) const;

    /// Returns the token bytes, which may be part of a character. They are empty for an unused id.
    std::string_view bytes(Token token) const;

    /// Like `bytes`, for the first token of a text. It drops the space that SentencePiece put
    /// there.
    std::string_view opening_bytes(Token token) const;

    /// Returns valid UTF-8, in which bytes that form no character become U+FFFD. Special tokens are
    /// kept.
    std::string decode(std::span<const Token> tokens) const;

    /// The tokens that are matched whole before a text is cut into words, and the special ones
    /// among them.
    const TokenSet& added_tokens() const;
    const TokenSet& special_tokens() const;

    /// The added token with just this text, if there is one.
    std::optional<Token> find_added(std::string_view text) const;

    bool is_special(Token token) const { return special_tokens().contains(token); }

private:
    struct Parts;
    std::shared_ptr<const Parts> parts_;
};

}  // namespace coild::model
