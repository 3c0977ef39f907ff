#include "model/tokenizer/tokenizer.h"

#include <algorithm>
#include <charconv>
#include <variant>

#include "model/io/error.h"
#include "model/io/utf8.h"
#include "model/tokenizer/added_tokens.h"
#include "model/tokenizer/bpe.h"
#include "model/tokenizer/byte_level.h"
#include "model/tokenizer/definition.h"
#include "model/tokenizer/pattern.h"
#include "model/tokenizer/unigram.h"
#include "model/tokenizer/word_piece.h"

namespace coild::model {
namespace {

constexpr std::size_t max_text_bytes = 1 << 28;

// The search for added tokens can take this many steps for each byte of text.
constexpr std::size_t max_added_token_bytes = 1024;

// The trie of added tokens takes about 50 bytes for each byte of their texts.
constexpr std::size_t max_all_added_bytes = 8 << 20;

TokenizerDefinition read_definition(const std::string& origin, const ModelFiles& files) {
    if (const auto file = files.find("tokenizer.json"); file != files.end()) {
        return read_tokenizer_json(file->second, std::filesystem::path(origin) / file->first);
    }
    if (files.contains("vocab.json") && files.contains("merges.txt")) {
        return read_vocab_files(origin, files);
    }
    fail("{} has no tokenizer. Add the model's tokenizer.json, or its vocab.json and merges.txt.",
         origin);
}

std::string with_replaced(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (std::size_t at; (at = text.find(from)) != std::string_view::npos;) {
        result.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return result.append(text);
}

std::string decoded_bytes(std::string_view text, const Decoder& decoder) {
    if (const auto& prefix = decoder.continuation)
        return text.starts_with(*prefix) ? std::string(text.substr(prefix->size()))
                                         : " " + std::string(text);
    if (decoder.byte_fallback && text.size() == 6 && text.starts_with("<0x") &&
        text.ends_with('>')) {
        std::uint8_t byte = 0;
        if (std::from_chars(&text[3], &text[5], byte, 16).ptr == &text[5]) {
            return {static_cast<char>(byte)};
        }
    }
    return with_replaced(text, decoder.space, " ");
}

using WordEncoder = std::variant<Bpe, WordPiece, Unigram>;

WordEncoder make_word_encoder(TokenizerDefinition& definition) {
    if (definition.kind == TokenizerDefinition::Kind::word_piece) return WordPiece(definition);
    if (definition.kind == TokenizerDefinition::Kind::unigram) return Unigram(definition);
    return Bpe(definition);
}

void check_added_tokens(const TokenizerDefinition& definition) {
    std::size_t all_bytes = 0;
    for (const AddedToken& token : definition.added_tokens) {
        all_bytes += token.text.size();
        if (token.text.size() <= max_added_token_bytes) continue;
        fail("{}: the added token \"{}\" has {} bytes; the limit is {}.", definition.source,
             printable(token.text), with_commas(token.text.size()),
             with_commas(max_added_token_bytes));
    }
    if (all_bytes <= max_all_added_bytes) return;
    fail("{}: the added tokens have {} bytes in all; the limit is {}.", definition.source,
         with_commas(all_bytes), with_commas(max_all_added_bytes));
}

void check_encodable(std::string_view text) {
    if (text.size() > max_text_bytes) {
        throw std::invalid_argument(fmt::format("The text has {} bytes; the limit is {}.",
                                                with_commas(text.size()),
                                                with_commas(max_text_bytes)));
    }
    if (const std::size_t valid = valid_utf8_length(text); valid < text.size()) {
        throw std::invalid_argument(fmt::format(
            "The text is not UTF-8: the byte 0x{:02X} at offset {} starts no character.",
            static_cast<unsigned char>(text[valid]), valid));
    }
}

}  // namespace

struct Tokenizer::Parts {
    /// The state of one call to `encode`.
    struct Job {
        const TokenSet& guarded;
        Bpe::Scratch scratch;
        std::vector<Token> tokens;
    };
    struct Range {
        std::uint32_t begin = 0;
        std::uint32_t length = 0;
    };

    explicit Parts(TokenizerDefinition from)
        : definition(std::move(from)), words(make_word_encoder(definition)) {
        definition.merges = decltype(definition.merges)();
        const Vocabulary& vocabulary = this->vocabulary();
        if (vocabulary.size() == 0) fail("{}: the vocabulary is empty.", definition.source);
        for (std::size_t entry = 0; entry < vocabulary.size(); ++entry) {
            set_bytes(vocabulary.id(entry), vocabulary.text_of(entry));
        }
        check_added_tokens(definition);
        number_added_tokens();
        for (const PreTokenizer& step : definition.pre_tokenizers)
            patterns.emplace_back(step.pattern);
        check_template_tokens();
    }

    void check_template_tokens() {
        const auto is_token = [&](Token id) {
            return static_cast<std::size_t>(id) < ranges.size();
        };
        for (const auto* list : {&definition.before_prompt, &definition.after_prompt}) {
            for (const Token token : *list) {
                if (is_token(token)) continue;
                fail("{}: the post_processor adds the id {}, which is no token.", definition.source,
                     token);
            }
        }
        // Only a reranker needs the template for pairs, so a wrong one is dropped and not refused.
        const PairTemplate pair = definition.pair.value_or(PairTemplate());
        for (const auto* list : {&pair.before, &pair.between, &pair.after})
            if (!std::ranges::all_of(*list, is_token)) definition.pair.reset();
    }

    const Vocabulary& vocabulary() const {
        return *std::visit([](const auto& encoder) { return &encoder.vocabulary(); }, words);
    }

    // `tokenizers` numbers the added tokens itself, whatever ids the file gives them.
    void number_added_tokens() {
        Vocabulary numbered;
        auto next_id = static_cast<Token>(vocabulary().size());
        for (AddedToken token : definition.added_tokens) {
            if (token.text.empty()) continue;
            const Token id =
                vocabulary().find(token.text).value_or(numbered.find(token.text).value_or(next_id));
            numbered.add(token.text, id);
            next_id = std::max(next_id, id + 1);
            added.insert(id);
            if (token.special) special.insert(id);
            const std::string plain = token.text;
            if (token.normalized) token.text = normalized(MarkedText(plain)).str();
            const std::size_t lead =
                token.text.ends_with(plain) ? token.text.size() - plain.size() : 0;
            set_bytes(id, token.text);
            if (!token.text.empty())
                (token.normalized ? added_second : added_first).add(token, id, lead);
        }
    }

    void set_bytes(std::size_t id, std::string_view text) {
        const std::string own = definition.byte_level ? characters_to_bytes(text)
                                                      : decoded_bytes(text, definition.decoder);
        if (id >= ranges.size()) ranges.resize(id + 1);
        ranges[id] = {static_cast<std::uint32_t>(bytes.size()),
                      static_cast<std::uint32_t>(own.size())};
        bytes += own;
    }

    MarkedText normalized(MarkedText text) const {
        // Real normalizers at most triple a text, but Unigram's spell out long ligatures.
        const std::size_t max_bytes =
            (std::holds_alternative<Unigram>(words) ? 12 : 4) * text.size() + 64;
        for (const Normalizer& normalizer : definition.normalizers) {
            text = normalizer.apply(text, max_bytes);
        }
        return text;
    }

    void encode_word(std::string_view word, Job& job) const {
        if (const auto* bpe = std::get_if<Bpe>(&words))
            bpe->encode(word, job.guarded, job.scratch, job.tokens);
        else if (const auto* pieces = std::get_if<WordPiece>(&words))
            pieces->encode(word, job.guarded, job.tokens);
        else
            std::get<Unigram>(words).encode(word, job.guarded, job.tokens);
    }

    /// Applies the pre-tokenizers from number `index` on, and encodes the resulting words.
    void split_and_encode(std::string_view piece, std::size_t index, bool opens_text,
                          Job& job) const {
        if (index == patterns.size()) return encode_word(piece, job);
        const PreTokenizer& step = definition.pre_tokenizers[index];
        std::string changed;
        if (step.space != " ") piece = changed = with_replaced(piece, " ", step.space);
        const bool prefixed = step.prefix == PreTokenizer::Prefix::always ||
                              (step.prefix == PreTokenizer::Prefix::first && opens_text);
        if (prefixed && !piece.starts_with(step.space))
            piece = changed = step.space + std::string(piece);
        if (step.pattern.empty()) return split_and_encode(piece, index + 1, opens_text, job);
        patterns[index].split(piece, step.cut, [&](std::string_view part) {
            split_and_encode(part, index + 1, std::exchange(opens_text, false), job);
        });
    }

    TokenizerDefinition definition;  ///< Its vocabulary and merges have moved to `words`.
    WordEncoder words;
    std::vector<Pattern> patterns;  ///< There is one for each pre-tokenizer.
    AddedTokens added_first;        ///< These are matched before normalizing.
    AddedTokens added_second;       ///< These are matched after it.
    TokenSet added;
    TokenSet special;
    std::string bytes;
    std::vector<Range> ranges;  ///< Each token's place in `bytes`.
};

Tokenizer::Tokenizer(const std::string& origin, const ModelFiles& files, std::string_view omitted) {
    TokenizerDefinition definition = read_definition(origin, files);
    std::vector<AddedToken>& added = definition.added_tokens;
    if (!added.empty() && added.back().text == omitted) added.pop_back();
    parts_ = std::make_shared<Parts>(std::move(definition));
}

Tokenizer::Tokenizer(const std::filesystem::path& folder)
    : Tokenizer(folder.string(), read_model_files(folder)) {}

std::size_t Tokenizer::size() const {
    return parts_->ranges.size();
}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
    return encode(MarkedText(text), {});
}

std::vector<Token> Tokenizer::encode_prompt(std::string_view text) const {
    const TokenizerDefinition& definition = parts_->definition;
    std::vector<Token> tokens = encode(text);
    tokens.insert(tokens.begin(), definition.before_prompt.begin(), definition.before_prompt.end());
    tokens.insert(tokens.end(), definition.after_prompt.begin(), definition.after_prompt.end());
    return tokens;
}

void Tokenizer::truncate(std::vector<Token>& prompt, std::size_t limit) const {
    if (prompt.size() <= limit) return;
    const std::vector<Token>& end = parts_->definition.after_prompt;
    const bool keeps_end =
        end.size() < limit && std::ranges::equal(std::span(prompt).last(end.size()), end);
    prompt.resize(limit);
    if (keeps_end) std::ranges::copy_backward(end, prompt.end());
}

bool Tokenizer::takes_pairs() const {
    return parts_->definition.pair.has_value();
}

TokenPair Tokenizer::join(std::span<const Token> first, std::span<const Token> second,
                          std::size_t limit) const {
    const auto [before, between, after, marks_second] =
        parts_->definition.pair.value_or(PairTemplate());
    const std::size_t room = limit - std::min(limit, before.size() + between.size() + after.size());
    if (first.size() + second.size() > room) {
        std::span<const Token>& shorter = first.size() <= second.size() ? first : second;
        std::span<const Token>& longer = &shorter == &first ? second : first;
        shorter = shorter.first(std::min(shorter.size(), room / 2));
        longer = longer.first(room - shorter.size());
    }
    TokenPair pair{before};
    for (const std::span<const Token> part : {first, std::span(between), second, std::span(after)})
        pair.tokens.insert(pair.tokens.end(), part.begin(), part.end());
    if (marks_second) pair.second_type_from = pair.tokens.size() - second.size() - after.size();
    return pair;
}

std::vector<Token> Tokenizer::encode(const MarkedText& text, const TokenSet& guarded) const {
    check_encodable(text.view());
    Parts::Job job{guarded};
    parts_->added_first.split(text, guarded, job.tokens, [&](std::size_t start, std::size_t stop) {
        const MarkedText part = parts_->normalized(text.slice(start, stop));
        parts_->added_second.split(
            part, guarded, job.tokens, [&](std::size_t begin, std::size_t end) {
                parts_->split_and_encode(part.view().substr(begin, end - begin), 0,
                                         start + begin == 0, job);
            });
    });
    return std::move(job.tokens);
}

std::string_view Tokenizer::bytes(Token token) const {
    if (token < 0 || static_cast<std::size_t>(token) >= size()) return {};
    const Parts::Range range = parts_->ranges[token];
    return std::string_view(parts_->bytes).substr(range.begin, range.length);
}

std::string_view Tokenizer::opening_bytes(Token token) const {
    const std::string_view all = bytes(token);
    return all.substr(parts_->definition.decoder.strips_space && all.starts_with(' ') ? 1 : 0);
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
    std::string joined;
    bool opened = false;
    for (const Token token : tokens) {
        joined += opened ? bytes(token) : opening_bytes(token);
        opened = opened || !bytes(token).empty();
    }
    return repair_utf8(joined);
}

const TokenSet& Tokenizer::added_tokens() const {
    return parts_->added;
}

std::optional<Token> Tokenizer::find_added(std::string_view text) const {
    const auto has_text = [&](Token token) { return bytes(token) == text; };
    const auto found = std::ranges::find_if(added_tokens(), has_text);
    return found == added_tokens().end() ? std::nullopt : std::optional(*found);
}

const TokenSet& Tokenizer::special_tokens() const {
    return parts_->special;
}

}  // namespace coild::model
