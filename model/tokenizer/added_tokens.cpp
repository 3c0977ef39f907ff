#include "model/tokenizer/added_tokens.h"

#include <algorithm>

namespace coild::model {
namespace {

bool continues_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

std::string_view character_before(std::string_view text, std::size_t end) {
    if (end == 0) return {};
    std::size_t begin = end - 1;
    while (continues_character(text[begin])) --begin;
    return text.substr(begin, end - begin);
}

std::string_view character_at(std::string_view text, std::size_t begin) {
    std::size_t end = begin + 1;
    while (end < text.size() && continues_character(text[end])) ++end;
    return text.substr(begin, end - begin);
}

}  // namespace

void AddedTokens::add(const AddedToken& token, Token id) {
    std::uint64_t node = 0;
    for (const char byte : token.text) {
        const std::uint64_t edge = node << 8 | static_cast<unsigned char>(byte);
        node = edges_.try_emplace(edge, edges_.size() + 1).first->second;
    }
    entries_[node] = {token, id};
    first_bytes_.set(static_cast<unsigned char>(token.text[0]));
}

const AddedTokens::Entry* AddedTokens::longest_at_start(std::string_view text) const {
    if (!first_bytes_[static_cast<unsigned char>(text[0])]) return nullptr;
    const Entry* longest = nullptr;
    std::uint64_t node = 0;
    for (const char byte : text) {
        const auto edge = edges_.find(node << 8 | static_cast<unsigned char>(byte));
        if (edge == edges_.end()) break;
        node = edge->second;
        if (const auto entry = entries_.find(node); entry != entries_.end())
            longest = &entry->second;
    }
    return longest;
}

void AddedTokens::split(std::string_view text, std::vector<Token>& tokens,
                        const std::function<void(std::string_view)>& visit_between) const {
    std::size_t done = 0;
    std::size_t space_end = 0;  // Remembered so that a run of white space is walked only once.
    for (std::size_t at = 0; at < text.size();) {
        const Entry* entry = longest_at_start(text.substr(at));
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
        if (done < begin) visit_between(text.substr(done, begin - done));
        if (begin < end) tokens.push_back(entry->id);
        done = end;
    }
    if (done < text.size()) visit_between(text.substr(done));
}

}  // namespace coild::model
