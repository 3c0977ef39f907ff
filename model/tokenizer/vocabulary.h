#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/tokenizer/token.h"

namespace coild::model {

/// Finds tokens by their spelling. It lives in three flat arrays, since a node for each of a
/// hundred thousand tokens would be most of the time that it takes to open a model.
class Vocabulary {
public:
    /// A spelling that is added again takes the later id.
    void add(std::string_view text, Token id);

    std::optional<Token> find(std::string_view text) const;

    /// Entries are numbered in the order in which they were added.
    std::size_t size() const { return entries_.size(); }
    std::string_view spelling(std::size_t entry) const;
    Token id(std::size_t entry) const { return entries_[entry].id; }

private:
    struct Entry {
        std::uint32_t begin;
        std::uint32_t length;
        Token id;
    };
    static constexpr std::uint32_t free_slot = -1;

    /// The slot that has this spelling, or else the free one where it belongs.
    std::size_t slot_of(std::string_view text) const;

    std::string spellings_;
    std::vector<Entry> entries_;
    std::vector<std::uint32_t> slots_{free_slot};  ///< A hash table of entries, at most half full.
};

}  // namespace coild::model
