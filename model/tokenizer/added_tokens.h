#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/tokenizer/definition.h"
#include "model/tokenizer/marked_text.h"
#include "model/tokenizer/pattern.h"
#include "model/tokenizer/token.h"

namespace coild::model {

/// Finds added tokens in text: the leftmost first, and the longest of those that start there.
class AddedTokens {
public:
    /// The first `lead` bytes are what a normalizer put before the token, such as a space. It does
    /// not matter whether they are quoted.
    void add(const AddedToken& token, Token id, std::size_t lead);

    /// In the text's order, appends each added token to `tokens` and visits the begin and end of
    /// what lies between them. A token in `guarded` is not found where any of it is quoted.
    void split(const MarkedText& marked, const TokenSet& guarded, std::vector<Token>& tokens,
               const std::function<void(std::size_t, std::size_t)>& visit_between) const;

private:
    struct Entry {
        AddedToken token;
        Token id;
        std::size_t lead;
    };

    const Entry* longest_at(const MarkedText& text, std::size_t at, const TokenSet& guarded) const;

    // A trie. A node is a number, with 0 for the root, and an edge's key is node * 256 + byte.
    std::unordered_map<std::uint64_t, std::uint64_t> edges_;
    std::unordered_map<std::uint64_t, Entry> entries_;
    std::bitset<256> first_bytes_;
    Pattern space_{R"(\s)"};
    Pattern word_{R"(\w)"};
};

}  // namespace coild::model
