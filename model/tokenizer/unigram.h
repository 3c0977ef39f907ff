#pragma once

#include <string_view>
#include <vector>

#include "model/tokenizer/definition.h"

namespace coild::model {

/// SentencePiece's unigram model: a word is cut into the tokens whose scores have the highest sum.
/// Each run of characters that no token covers is one unknown token.
class Unigram {
public:
    /// Moves the vocabulary and the scores out of `definition`.
    explicit Unigram(TokenizerDefinition& definition);

    const Vocabulary& vocabulary() const { return vocabulary_; }

    /// Appends the word's tokens, none of which is in `guarded`, unless it is the unknown one.
    void encode(std::string_view word, const TokenSet& guarded, std::vector<Token>& tokens) const;

private:
    Vocabulary vocabulary_;
    std::vector<double> scores_;
    Token unknown_;
    double unknown_score_ = 0;
    std::size_t longest_bytes_ = 0;
};

}  // namespace coild::model
