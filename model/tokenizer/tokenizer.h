#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/token.h"

namespace coild::model {

/// Byte-level BPE. All const members are safe to call from several threads.
class Tokenizer {
public:
    /// Reads tokenizer.json, or else vocab.json and merges.txt.
    explicit Tokenizer(const std::filesystem::path& folder);
    Tokenizer(Tokenizer&&) noexcept;
    Tokenizer& operator=(Tokenizer&&) noexcept;
    ~Tokenizer();

    /// One more than the highest token id.
    std::size_t size() const;

    /// Throws std::invalid_argument, with the byte's offset, if `text` is not UTF-8.
    std::vector<Token> encode(std::string_view text) const;

    /// The bytes that a token stands for; they may be part of a character. An id that is no
    /// token has none.
    std::string_view bytes(Token token) const;

    /// Always valid UTF-8: bytes that form no character become U+FFFD. Special tokens are kept.
    std::string decode(std::span<const Token> tokens) const;

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

}  // namespace coild::model
