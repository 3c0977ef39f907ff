#include "model/tokenizer/unigram.h"

#include <algorithm>
#include <span>

#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model {
namespace {

// Encoding looks up this many tokens for each byte of a word.
constexpr std::size_t max_unigram_bytes = 256;

constexpr double unknown_penalty = 10;

}  // namespace

Unigram::Unigram(TokenizerDefinition& definition)
    : vocabulary_(std::move(definition.vocabulary)),
      scores_(std::move(definition.scores)),
      unknown_(definition.unknown_id) {
    if (static_cast<std::size_t>(unknown_) >= scores_.size())
        fail("{}: the unknown token is not in the vocabulary.", definition.source);
    unknown_score_ = std::ranges::min(scores_) - unknown_penalty;
    for (std::size_t entry = 0; entry < vocabulary_.size(); entry++) {
        if (static_cast<std::size_t>(vocabulary_.id(entry)) >= scores_.size())
            fail("{}: a token of the vocabulary has no score.", definition.source);
        longest_bytes_ = std::max(longest_bytes_, vocabulary_.text_of(entry).size());
    }
    if (longest_bytes_ > max_unigram_bytes) {
        fail("{}: a token has {} bytes; the limit is {}.", definition.source,
             with_commas(longest_bytes_), max_unigram_bytes);
    }
}

void Unigram::encode(std::string_view word, const TokenSet& guarded,
                     std::vector<Token>& tokens) const {
    /// The best way to cut the word up to one offset, by its last token.
    struct Path {
        double score = 0;
        std::uint32_t start = 0;
        Token token = -1;
    };
    std::vector<Path> best(word.size() + 1);
    for (std::size_t start = 0, size = 0; start < word.size(); start += size) {
        size = character_at(word, start).size();
        const auto offer = [&](std::size_t end, Token token, double score) {
            score += best[start].score;
            if (best[end].token < 0 || score > best[end].score)
                best[end] = {score, static_cast<std::uint32_t>(start), token};
        };
        for (std::size_t end = start; end < word.size() && end - start <= longest_bytes_;) {
            end += character_at(word, end).size();
            const auto token = vocabulary_.find(word.substr(start, end - start));
            if (token && !guarded.contains(*token))
                offer(end, *token, scores_[*token]);
            else if (end == start + size)
                offer(end, unknown_, unknown_score_);
        }
    }
    const std::size_t before = tokens.size();
    for (std::size_t end = word.size(); end != 0; end = best[end].start) {
        const Token token = best[end].token;
        if (token != unknown_ || tokens.size() == before || tokens.back() != unknown_)
            tokens.push_back(token);
    }
    std::ranges::reverse(std::span(tokens).subspan(before));
}

}  // namespace coild::model
