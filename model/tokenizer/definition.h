// A tokenizer's parts, whichever files they came from.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/checkpoint/model_files.h"
#include "model/io/json_file.h"
#include "model/tokenizer/normalizer.h"
#include "model/tokenizer/pattern.h"
#include "model/tokenizer/token.h"
#include "model/tokenizer/vocabulary.h"

namespace coild::model {

inline constexpr std::string_view unknown_part =
    "coild does not implement this part of a tokenizer";

/// Text that becomes one token wherever it appears, before the rest is cut into words.
struct AddedToken {
    std::string text;
    bool single_word = false;  ///< It does not count next to a letter, a digit or an underscore.
    bool lstrip = false;       ///< It swallows the white space before it.
    bool rstrip = false;       ///< It swallows the white space after it.
    bool normalized = false;   ///< It is matched in the normalized text, after the others.
    bool special = false;      ///< It is a control token, such as the end of a turn.
};

/// One step of cutting text into words. It is applied to each piece from the step before.
struct PreTokenizer {
    enum class Prefix { never, first, always };

    std::string space = " ";        ///< What each space is turned into.
    Prefix prefix = Prefix::never;  ///< Which pieces are made to start with `space`.
    std::string pattern;            ///< The piece is cut at each match. It may be empty.
    Pattern::Cut cut = Pattern::Cut::around;
};

/// How a token's text becomes its bytes, in a tokenizer that is not byte-level.
struct Decoder {
    std::string space = " ";     ///< What stands for a space.
    bool byte_fallback = false;  ///< "<0x0A>" stands for that byte.
    bool strips_space = false;   ///< A space at the very start of a text is dropped.
    /// In WordPiece, a token has a space before it unless it starts with this.
    std::optional<std::string> continuation;
};

/// The tokens that go with two texts that a model reads as one.
struct PairTemplate {
    std::vector<Token> before, between, after;
    /// Whether the tokens from the second text on have a type of their own.
    bool marks_second = false;
};

struct TokenizerDefinition {
    enum class Kind { bpe, word_piece, unigram };

    std::string source;                    ///< The file to name in errors.
    std::vector<AddedToken> added_tokens;  ///< Those outside the vocabulary are numbered in order.
    std::vector<Normalizer> normalizers;
    std::vector<PreTokenizer> pre_tokenizers;

    Kind kind = Kind::bpe;
    bool byte_level = false;  ///< The tokens' texts are in the byte-level alphabet.
    Vocabulary vocabulary;
    std::vector<std::pair<std::string, std::string>> merges;  ///< The first is applied first.
    bool ignore_merges = false;  ///< A word that is in the vocabulary is that token.
    bool byte_fallback = false;  ///< A character with no token becomes tokens like "<0x0A>".
    std::optional<std::string> unknown_token;  ///< Without it, unknown characters are dropped.
    bool fuse_unknown = false;

    std::string continuation;             ///< WordPiece: it starts each token but a word's first.
    std::size_t max_word_characters = 0;  ///< WordPiece: a longer word is unknown.
    std::vector<double> scores;           ///< Unigram: one for each id.
    Token unknown_id = 0;                 ///< Unigram.

    std::vector<Token> before_prompt;
    std::vector<Token> after_prompt;
    std::optional<PairTemplate> pair;
    Decoder decoder;
};

/// Refuses by name any component that coild does not implement.
TokenizerDefinition read_tokenizer_json(std::string_view text, const std::string& name);

/// Reads one step of its `post_processor`.
void read_post_processor(JsonValue step, TokenizerDefinition& definition);

/// Reads vocab.json and merges.txt, and the settings that `transformers` keeps beside them.
TokenizerDefinition read_vocab_files(const std::string& origin, const ModelFiles& files);

/// These read the parts that tokenizer.json and the older files have in common.
Token read_token_id(JsonValue id);
JsonStream vocabulary_stream(std::vector<std::string_view> keys, Vocabulary& vocabulary);
AddedToken read_added_token(JsonValue token, bool special);
PreTokenizer byte_level_pre_tokenizer(bool add_prefix_space, bool use_regex);
std::optional<std::pair<std::string, std::string>> split_merge(std::string_view line);

}  // namespace coild::model
