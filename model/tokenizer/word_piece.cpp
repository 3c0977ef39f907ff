#include "model/tokenizer/word_piece.h"

#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model {

WordPiece::WordPiece(TokenizerDefinition& definition)
    : vocabulary_(std::move(definition.vocabulary)),
      unknown_(vocabulary_.find(definition.unknown_token.value_or("")).value_or(-1)),
      continuation_(definition.continuation),
      max_word_characters_(definition.max_word_characters) {
    if (unknown_ < 0) fail("{}: the unknown token is not in the vocabulary.", definition.source);
}

void WordPiece::encode(std::string_view word, const TokenSet& guarded,
                       std::vector<Token>& tokens) const {
    std::vector<std::size_t> borders{0};
    while (borders.back() < word.size()) {
        if (borders.size() > max_word_characters_) return tokens.push_back(unknown_);
        borders.push_back(borders.back() + character_at(word, borders.back()).size());
    }
    const std::size_t before = tokens.size();
    for (std::size_t first = 0; borders[first] < word.size();) {
        const std::string rest =
            (first == 0 ? "" : continuation_) + std::string(word.substr(borders[first]));
        std::size_t end = borders.size() - 1;
        for (; end > first; end--) {
            const auto token =
                vocabulary_.find({rest.data(), rest.size() - (word.size() - borders[end])});
            if (!token || guarded.contains(*token)) continue;
            tokens.push_back(*token);
            break;
        }
        if (end == first) {
            tokens.resize(before);
            return tokens.push_back(unknown_);
        }
        first = end;
    }
}

}  // namespace coild::model
