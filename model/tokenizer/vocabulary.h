#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/tokenizer/token.h"

namespace coild::model {

/// Finds tokens by their text. It is kept in three flat arrays, because allocating a node for each
/// of a hundred thousand tokens would dominate the time to open a model.
class Vocabulary {
public:
    /// If a text is added twice, the later id counts.
    void add(std::string_view text, Token id);

    std::optional<Token> find(std::string_view text) const;

    /// Entries are numbered in the order in which they were added.
    std::size_t size() const { return entries_.size(); }
    std::string_view text_of(std::size_t entry) const;
    Token id(std::size_t entry) const { return entries_[entry].id; }

private:
    struct Entry {
        std::uint32_t begin;
        std::uint32_t length;
        Token id;
    };
    static constexpr std::uint32_t free_bucket = -1;

    /// Returns the bucket that holds this text, or else the free one where it belongs.
    std::size_t bucket_of(std::string_view text) const;

    std::string texts_;
    std::vector<Entry> entries_;
    /// A hash table of entries, at most half full.
    std::vector<std::uint32_t> buckets_{free_bucket};
};

}  // namespace coild::model
