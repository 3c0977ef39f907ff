#include "model/tokenizer/added_tokens.h"

#include <algorithm>

#include "model/io/utf8.h"

namespace coild::model {

void AddedTokens::add(const AddedToken& token, Token id, std::size_t lead) {
    std::uint64_t node = 0;
    for (const char byte : token.text) {
        const std::uint64_t edge = node << 8 | static_cast<unsigned char>(byte);
        node = edges_.try_emplace(edge, edges_.size() + 1).first->second;
    }
    entries_[node] = {token, id, lead};
    first_bytes_.set(static_cast<unsigned char>(token.text[0]));
}

const AddedTokens::Entry* AddedTokens::longest_at(const MarkedText& text, std::size_t at,
                                                  const TokenSet& guarded) const {
    if (!first_bytes_[static_cast<unsigned char>(text.view()[at])]) return nullptr;
    const Entry* longest = nullptr;
    std::uint64_t node = 0;
    for (std::size_t end = at + 1; end <= text.size(); ++end) {
        const auto edge = edges_.find(node << 8 | static_cast<unsigned char>(text.view()[end - 1]));
        if (edge == edges_.end()) break;
        node = edge->second;
        const auto found = entries_.find(node);
        if (found == entries_.end()) continue;
        const Entry& entry = found->second;
        if (!guarded.contains(entry.id) || !text.any_untrusted(at + entry.lead, end))
            longest = &entry;
    }
    return longest;
}

void AddedTokens::split(const MarkedText& marked, const TokenSet& guarded,
                        std::vector<Token>& tokens,
                        const std::function<void(std::size_t, std::size_t)>& visit_between) const {
    const std::string_view text = marked.view();
    std::size_t done = 0;
    std::size_t space_end = 0;  // This keeps a run of white space from being walked twice.
    for (std::size_t at = 0; at < text.size();) {
        const Entry* entry = longest_at(marked, at, guarded);
        if (entry == nullptr) {
            ++at;
            continue;
        }
        const AddedToken& token = entry->token;
        std::size_t begin = at;
        std::size_t end = at + token.text.size();
        // As in `tokenizers`, the search goes on from here even if the match is dropped or widened.
        at = end;

        if (token.single_word && (word_.found_in(character_before(text, begin)) ||
                                  word_.found_in(character_at(text, end)))) {
            continue;
        }
        if (token.lstrip) {
            while (begin > done && space_.found_in(character_before(text, begin))) {
                begin -= character_before(text, begin).size();
            }
            begin = std::max(begin, done);
        }
        if (token.rstrip) {
            end = std::max(end, space_end);
            while (space_.found_in(character_at(text, end))) end += character_at(text, end).size();
            space_end = end;
        }
        if (done < begin) visit_between(done, begin);
        if (begin < end) tokens.push_back(entry->id);
        done = end;
    }
    if (done < text.size()) visit_between(done, text.size());
}

}  // namespace coild::model
