#include "model/tokenizer/vocabulary.h"

namespace coild::model {

void Vocabulary::add(std::string_view text, Token id) {
    if (2 * (entries_.size() + 1) > buckets_.size()) {
        buckets_.assign(4 * buckets_.size(), free_bucket);
        for (std::uint32_t entry = 0; entry < entries_.size(); ++entry) {
            buckets_[bucket_of(text_of(entry))] = entry;
        }
    }
    std::uint32_t& entry = buckets_[bucket_of(text)];
    if (entry == free_bucket) {
        entry = static_cast<std::uint32_t>(entries_.size());
        entries_.push_back({static_cast<std::uint32_t>(texts_.size()),
                            static_cast<std::uint32_t>(text.size()), id});
        texts_ += text;
    }
    entries_[entry].id = id;
}

std::optional<Token> Vocabulary::find(std::string_view text) const {
    const std::uint32_t entry = buckets_[bucket_of(text)];
    if (entry == free_bucket) return std::nullopt;
    return entries_[entry].id;
}

std::string_view Vocabulary::text_of(std::size_t entry) const {
    return {texts_.data() + entries_[entry].begin, entries_[entry].length};
}

std::size_t Vocabulary::bucket_of(std::string_view text) const {
    for (std::size_t bucket = std::hash<std::string_view>()(text);; ++bucket) {
        bucket &= buckets_.size() - 1;
        if (buckets_[bucket] == free_bucket || text_of(buckets_[bucket]) == text) return bucket;
    }
}

}  // namespace coild::model
