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
    /// The first `lead` bytes of the token's text were put there by a normalizer, as a space may
    /// be. They can be untrusted without disqualifying a match.
    void add(const AddedToken& token, Token id, std::size_t lead);

    /// Goes through the text in order. It appends each added token to `tokens`, and calls
    /// `visit_between` with the offsets of each stretch between them. A token in `guarded` does not
    /// match where any of its bytes is untrusted.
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
