#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/token.h"
#include "model/tokenizer/definition.h"

namespace coild::model {

/// Finds tokens by their spelling. It points into a TokenizerDefinition.
using TokenIndex = std::unordered_map<std::string_view, Token>;

/// Byte-pair encoding: a word starts as one token a byte, and the neighbours whose merge has the
/// lowest rank are joined, leftmost first, until no merge applies.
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

    Bpe(const TokenizerDefinition& definition, const TokenIndex& index);

    /// Appends the word's tokens, in O(n log n) time.
    void encode(std::string_view word, Scratch& scratch, std::vector<Token>& tokens) const;

private:
    struct Merge {
        std::uint32_t rank;
        Token result;
    };

    void spell(std::string_view word, std::vector<Scratch::Symbol>& symbols) const;
    const Merge* find_merge(const std::vector<Scratch::Symbol>& symbols, std::int32_t left) const;

    std::array<Token, 256> byte_tokens_{};
    Token unknown_;
    bool fuse_unknown_;
    std::unordered_map<std::uint64_t, Merge> merges_;
};

}  // namespace coild::model
