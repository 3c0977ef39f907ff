#include "model/tokenizer/bpe.h"

#include <algorithm>

#include "model/error.h"
#include "model/tokenizer/byte_level.h"

namespace coild::model {
namespace {

constexpr Token no_token = -1;
constexpr std::int32_t no_symbol = -1;

std::uint64_t pair_key(Token left, Token right) {
    return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
}

}  // namespace

Bpe::Bpe(const TokenizerDefinition& definition, const TokenIndex& index)
    : unknown_(no_token), fuse_unknown_(definition.fuse_unknown) {
    const auto require = [&](const std::string& spelling, std::string_view user) {
        const auto found = index.find(spelling);
        if (found == index.end()) {
            fail("{}: {} needs the token \"{}\", which is not in the vocabulary.",
                 definition.source, user, printable(spelling));
        }
        return found->second;
    };
    for (std::size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
        const auto found = index.find(spell_byte(static_cast<std::uint8_t>(byte)));
        byte_tokens_[byte] = found == index.end() ? no_token : found->second;
        if (found == index.end() && definition.unknown_token) {
            unknown_ = require(*definition.unknown_token, "unk_token");
        }
    }
    merges_.reserve(definition.merges.size());
    std::uint32_t rank = 0;
    for (const auto& [left, right] : definition.merges) {
        const std::uint64_t key = pair_key(require(left, "a merge"), require(right, "a merge"));
        merges_[key] = {rank++, require(left + right, "a merge")};
    }
}

void Bpe::spell(std::string_view word, std::vector<Scratch::Symbol>& symbols) const {
    symbols.clear();
    bool after_unknown = false;
    for (const char byte : word) {
        const Token token = byte_tokens_[static_cast<unsigned char>(byte)];
        const bool unknown = token == no_token;
        if (!unknown || (unknown_ != no_token && !(fuse_unknown_ && after_unknown))) {
            const auto at = static_cast<std::int32_t>(symbols.size());
            symbols.push_back({unknown ? unknown_ : token, at - 1, at + 1});
        }
        after_unknown = unknown;
    }
    if (!symbols.empty()) symbols.back().next = no_symbol;
}

const Bpe::Merge* Bpe::find_merge(const std::vector<Scratch::Symbol>& symbols,
                                  std::int32_t left) const {
    if (left == no_symbol || symbols[left].next == no_symbol) return nullptr;
    const auto found =
        merges_.find(pair_key(symbols[left].token, symbols[symbols[left].next].token));
    return found == merges_.end() ? nullptr : &found->second;
}

void Bpe::encode(std::string_view word, Scratch& scratch, std::vector<Token>& tokens) const {
    auto& symbols = scratch.symbols_;
    auto& heap = scratch.heap_;
    spell(word, symbols);
    if (symbols.empty()) return;

    const auto later = [](const Scratch::Candidate& a, const Scratch::Candidate& b) {
        return a.rank != b.rank ? a.rank > b.rank : a.left > b.left;
    };
    const auto propose = [&](std::int32_t left) {
        if (const Merge* merge = find_merge(symbols, left)) {
            heap.push_back({merge->rank, left, merge->result});
            std::push_heap(heap.begin(), heap.end(), later);
        }
    };
    for (std::int32_t at = 0; at != no_symbol; at = symbols[at].next) propose(at);

    while (!heap.empty()) {
        std::pop_heap(heap.begin(), heap.end(), later);
        const Scratch::Candidate candidate = heap.back();
        heap.pop_back();
        // A candidate stays in the heap when another merge takes one of its halves.
        const Merge* merge = find_merge(symbols, candidate.left);
        if (merge == nullptr || merge->result != candidate.result) continue;

        Scratch::Symbol& left = symbols[candidate.left];
        left.token = merge->result;
        left.next = std::exchange(symbols[left.next].next, no_symbol);
        if (left.next != no_symbol) symbols[left.next].previous = candidate.left;
        propose(left.previous);
        propose(candidate.left);
    }
    for (std::int32_t at = 0; at != no_symbol; at = symbols[at].next) {
        tokens.push_back(symbols[at].token);
    }
}

}  // namespace coild::model
