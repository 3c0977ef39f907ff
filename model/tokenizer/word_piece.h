#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/tokenizer/definition.h"

namespace coild::model {

/// BERT's way to encode a word: the longest token that starts it, and so on with the rest. A word
/// that cannot be covered in that way is one unknown token.
class WordPiece {
public:
    /// Moves the vocabulary out of `definition`.
    explicit WordPiece(TokenizerDefinition& definition);

    const Vocabulary& vocabulary() const { return vocabulary_; }

    /// Appends the word's tokens, none of which is in `guarded`, unless it is the unknown one.
    void encode(std::string_view word, const TokenSet& guarded, std::vector<Token>& tokens) const;

private:
    Vocabulary vocabulary_;
    Token unknown_;
    std::string continuation_;
    std::size_t max_word_characters_;
};

}  // namespace coild::model
