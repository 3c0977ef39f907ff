#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/tokenizer/definition.h"
#include "model/tokenizer/token.h"

namespace coild::model {

/// Byte-pair encoding: a word starts as one token for each byte or character, and the neighbours
/// whose merge has the lowest rank are joined, leftmost first, until no merge applies.
class Bpe {
public:
    /// Memory that one thread reuses from word to word.
    class Scratch {
        friend class Bpe;

        /// A node in the word's linked list, kept at the index of its first byte.
        struct Symbol {
            Token token;
            std::int32_t previous;
            std::int32_t next;
        };
        struct Candidate {
            std::uint32_t rank;
            std::int32_t left;
            Token result;
        };
        std::vector<Symbol> symbols_;
        std::vector<Candidate> heap_;
    };

    /// Moves the vocabulary out of `definition`.
    explicit Bpe(TokenizerDefinition& definition);

    const Vocabulary& vocabulary() const { return vocabulary_; }

    /// Appends the word's tokens, in O(n log n) time. No merge makes a token in `guarded`.
    void encode(std::string_view word, const TokenSet& guarded, Scratch& scratch,
                std::vector<Token>& tokens) const;

private:
    struct Merge {
        Token left = -1;  ///< It is negative in a free bucket.
        Token right = 0;
        Token result = 0;
        std::uint32_t rank = 0;
    };

    /// Returns the bucket that holds this pair's merge, or else the free one where it belongs.
    std::size_t bucket_of(Token left, Token right) const;
    std::optional<Token> find_whole(std::string_view word) const;
    void split_into_symbols(std::string_view word, std::vector<Scratch::Symbol>& symbols) const;
    const Merge* find_merge(const std::vector<Scratch::Symbol>& symbols, std::int32_t left) const;

    Vocabulary vocabulary_;
    std::array<std::optional<Token>, 256> byte_tokens_{};
    std::optional<Token> unknown_;
    bool byte_level_;
    bool fuse_unknown_;
    bool ignore_merges_;
    std::vector<Merge> merges_;  ///< A hash table with linear probing.
};

}  // namespace coild::model
