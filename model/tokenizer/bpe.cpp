#include "model/tokenizer/bpe.h"

#include <algorithm>
#include <bit>

#include "model/io/error.h"
#include "model/io/utf8.h"
#include "model/tokenizer/byte_level.h"

namespace coild::model {
namespace {

constexpr std::int32_t no_symbol = -1;

}  // namespace

Bpe::Bpe(TokenizerDefinition& definition)
    : vocabulary_(std::move(definition.vocabulary)),
      byte_level_(definition.byte_level),
      fuse_unknown_(definition.fuse_unknown),
      ignore_merges_(definition.ignore_merges),
      merges_(std::bit_ceil(definition.merges.size() * 3 / 2 + 1)) {
    const auto require = [&](const std::string& text, std::string_view user) {
        if (const auto token = vocabulary_.find(text)) return *token;
        fail("{}: {} needs the token \"{}\", which is not in the vocabulary.", definition.source,
             user, printable(text));
    };
    for (std::size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
        if (byte_level_) {
            byte_tokens_[byte] =
                vocabulary_.find(byte_to_character(static_cast<std::uint8_t>(byte)));
        } else if (definition.byte_fallback) {
            byte_tokens_[byte] = vocabulary_.find(fmt::format("<0x{:02X}>", byte));
        }
        if (!byte_tokens_[byte] && definition.unknown_token) {
            unknown_ = require(*definition.unknown_token, "unk_token");
        }
    }
    std::uint32_t rank = 0;
    std::string joined;
    for (const auto& [first, second] : definition.merges) {
        const Token left = require(first, "a merge"), right = require(second, "a merge");
        const Token result = require(joined.assign(first).append(second), "a merge");
        merges_[bucket_of(left, right)] = {left, right, result, rank++};
    }
}

std::size_t Bpe::bucket_of(Token left, Token right) const {
    const std::uint64_t pair = static_cast<std::uint64_t>(left) * max_vocabulary + right;
    for (std::size_t bucket = pair * 0x9E3779B97F4A7C15 >> 40;; ++bucket) {
        bucket &= merges_.size() - 1;
        const Merge& merge = merges_[bucket];
        if (merge.left < 0 || (merge.left == left && merge.right == right)) return bucket;
    }
}

std::optional<Token> Bpe::find_whole(std::string_view word) const {
    if (!byte_level_) return vocabulary_.find(word);
    std::string text;
    for (const char byte : word) text += byte_to_character(static_cast<std::uint8_t>(byte));
    return vocabulary_.find(text);
}

void Bpe::split_into_symbols(std::string_view word, std::vector<Scratch::Symbol>& symbols) const {
    symbols.clear();
    const auto append = [&](Token token) {
        const auto at = static_cast<std::int32_t>(symbols.size());
        symbols.push_back({token, at - 1, at + 1});
    };
    const auto byte_token = [&](char byte) {
        return byte_tokens_[static_cast<std::uint8_t>(byte)];
    };
    // `tokenizers` emits an unknown token only when the next known character arrives, so fallback
    // bytes in between come before it. This keeps the same order.
    bool owes_unknown = false;
    const auto settle = [&] {
        if (std::exchange(owes_unknown, false)) append(*unknown_);
    };
    for (std::size_t at = 0; at < word.size();) {
        const std::string_view unit = byte_level_ ? word.substr(at, 1) : character_at(word, at);
        at += unit.size();
        if (const auto token = byte_level_ ? byte_token(unit[0]) : vocabulary_.find(unit)) {
            settle();
            append(*token);
        } else if (std::ranges::all_of(unit,
                                       [&](char byte) { return byte_token(byte).has_value(); })) {
            for (const char byte : unit) append(*byte_token(byte));
        } else if (unknown_) {
            if (!fuse_unknown_) settle();
            owes_unknown = true;
        }
    }
    settle();
    if (!symbols.empty()) symbols.back().next = no_symbol;
}

const Bpe::Merge* Bpe::find_merge(const std::vector<Scratch::Symbol>& symbols,
                                  std::int32_t left) const {
    if (left == no_symbol || symbols[left].next == no_symbol) return nullptr;
    const Merge& merge = merges_[bucket_of(symbols[left].token, symbols[symbols[left].next].token)];
    return merge.left < 0 ? nullptr : &merge;
}

void Bpe::encode(std::string_view word, const TokenSet& guarded, Scratch& scratch,
                 std::vector<Token>& tokens) const {
    if (ignore_merges_) {
        const std::optional<Token> whole = find_whole(word);
        if (whole && !guarded.contains(*whole)) return tokens.push_back(*whole);
    }
    auto& symbols = scratch.symbols_;
    auto& heap = scratch.heap_;
    split_into_symbols(word, symbols);
    if (symbols.empty()) return;

    const auto later = [](const Scratch::Candidate& a, const Scratch::Candidate& b) {
        return a.rank != b.rank ? a.rank > b.rank : a.left > b.left;
    };
    const auto propose = [&](std::int32_t left) {
        const Merge* merge = find_merge(symbols, left);
        if (merge != nullptr && !guarded.contains(merge->result)) {
            heap.push_back({merge->rank, left, merge->result});
            std::push_heap(heap.begin(), heap.end(), later);
        }
    };
    for (std::int32_t at = 0; at != no_symbol; at = symbols[at].next) propose(at);

    while (!heap.empty()) {
        std::pop_heap(heap.begin(), heap.end(), later);
        const Scratch::Candidate candidate = heap.back();
        heap.pop_back();
        // The candidate is stale if another merge has taken one of its halves since.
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
