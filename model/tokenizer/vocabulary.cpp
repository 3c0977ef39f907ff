#include "model/tokenizer/vocabulary.h"

namespace coild::model {

void Vocabulary::add(std::string_view text, Token id) {
    if (2 * (entries_.size() + 1) > slots_.size()) {
        slots_.assign(4 * slots_.size(), free_slot);
        for (std::uint32_t entry = 0; entry < entries_.size(); ++entry) {
            slots_[slot_of(spelling(entry))] = entry;
        }
    }
    std::uint32_t& entry = slots_[slot_of(text)];
    if (entry == free_slot) {
        entry = static_cast<std::uint32_t>(entries_.size());
        entries_.push_back({static_cast<std::uint32_t>(spellings_.size()),
                            static_cast<std::uint32_t>(text.size()), id});
        spellings_ += text;
    }
    entries_[entry].id = id;
}

std::optional<Token> Vocabulary::find(std::string_view text) const {
    const std::uint32_t entry = slots_[slot_of(text)];
    if (entry == free_slot) return std::nullopt;
    return entries_[entry].id;
}

std::string_view Vocabulary::spelling(std::size_t entry) const {
    return {spellings_.data() + entries_[entry].begin, entries_[entry].length};
}

std::size_t Vocabulary::slot_of(std::string_view text) const {
    for (std::size_t slot = std::hash<std::string_view>()(text);; ++slot) {
        slot &= slots_.size() - 1;
        if (slots_[slot] == free_slot || spelling(slots_[slot]) == text) return slot;
    }
}

}  // namespace coild::model
