#include "model/tokenizer/tokenizer.h"

#include <algorithm>

#include "model/error.h"
#include "model/tokenizer/added_tokens.h"
#include "model/tokenizer/bpe.h"
#include "model/tokenizer/byte_level.h"
#include "model/tokenizer/definition.h"
#include "model/tokenizer/pattern.h"
#include "model/tokenizer/utf8.h"

namespace coild::model {
namespace {

constexpr std::string_view byte_level_words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

constexpr std::size_t max_text_bytes = 1 << 30;

// The search for added tokens can take this many steps for each byte of text.
constexpr std::size_t max_added_token_bytes = 1024;

TokenizerDefinition read_definition(const std::filesystem::path& folder) {
    if (exists(folder / "tokenizer.json")) return read_tokenizer_json(folder / "tokenizer.json");
    if (exists(folder / "vocab.json") && exists(folder / "merges.txt")) {
        return read_vocab_files(folder);
    }
    fail("{} has no tokenizer. Add the model's tokenizer.json, or its vocab.json and merges.txt.",
         folder.string());
}

}  // namespace

struct Tokenizer::Parts {
    Parts(const TokenizerDefinition& definition, TokenIndex index)
        : bpe(definition, index),
          add_prefix_space(definition.add_prefix_space),
          split_words(definition.split_words) {
        for (const auto& [spelling, id] : definition.vocabulary) set_bytes(id, spelling);
        // `tokenizers` numbers the added tokens itself, whatever ids the file gives them.
        auto next_id = static_cast<Token>(index.size());
        for (const AddedToken& token : definition.added_tokens) {
            if (token.text.empty()) continue;
            if (token.text.size() > max_added_token_bytes) {
                fail("{}: the added token \"{}\" has {} bytes; the limit is {}.", definition.source,
                     printable(token.text), with_commas(token.text.size()),
                     with_commas(max_added_token_bytes));
            }
            const Token id = index.try_emplace(token.text, next_id).first->second;
            next_id = std::max(next_id, id + 1);
            set_bytes(id, token.text);
            (token.normalized ? added_second : added_first).add(token, id);
        }
    }

    void set_bytes(std::size_t id, std::string_view spelling) {
        if (id >= bytes.size()) bytes.resize(id + 1);
        bytes[id] = spelt_bytes(spelling);
    }

    void encode_plain(std::string_view text, Bpe::Scratch& scratch,
                      std::vector<Token>& tokens) const {
        std::string spaced;
        if (add_prefix_space && !text.starts_with(' ')) text = spaced.append(" ").append(text);
        if (!split_words) return bpe.encode(text, scratch, tokens);
        words.split(text, [&](std::string_view word) { bpe.encode(word, scratch, tokens); });
    }

    AddedTokens added_first;
    AddedTokens added_second;
    Pattern words{byte_level_words};
    Bpe bpe;
    bool add_prefix_space;
    bool split_words;
    std::vector<std::string> bytes;
};

Tokenizer::Tokenizer(const std::filesystem::path& folder) {
    const TokenizerDefinition definition = read_definition(folder);
    TokenIndex index(definition.vocabulary.size());
    index.insert(definition.vocabulary.begin(), definition.vocabulary.end());
    if (index.empty()) fail("The tokenizer in {} has an empty vocabulary.", folder.string());
    parts_ = std::make_unique<Parts>(definition, std::move(index));
}

Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

std::size_t Tokenizer::size() const {
    return parts_->bytes.size();
}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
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
    std::vector<Token> tokens;
    Bpe::Scratch scratch;
    parts_->added_first.split(text, tokens, [&](std::string_view between) {
        parts_->added_second.split(between, tokens, [&](std::string_view plain) {
            parts_->encode_plain(plain, scratch, tokens);
        });
    });
    return tokens;
}

std::string_view Tokenizer::bytes(Token token) const {
    if (token < 0 || static_cast<std::size_t>(token) >= size()) return {};
    return parts_->bytes[token];
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
    std::string joined;
    for (const Token token : tokens) joined += bytes(token);
    return repair_utf8(joined);
}

}  // namespace coild::model
