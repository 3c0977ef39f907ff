// The tokenizers of BERT and XLM-RoBERTa. An ordered JSON object copies its members when it grows,
// so the large vocabulary is filled in last.
#include <openssl/evp.h>

#include "model/gguf/gguf_tokens.h"

namespace coild::model {
namespace {

/// The token with this role, which has the id `usual` in a file that does not name it.
std::int64_t token_for(const GgufMetadata& metadata, const GgufTokens& tokens, const char* role,
                       std::int64_t usual) {
    const std::int64_t id = tokens.named(metadata, role).value_or(usual);
    if (id >= std::ssize(tokens.kinds))
        metadata.refuse(fmt::format("tokenizer.ggml.{}_token_id", role), "it must name a token");
    return id;
}

Json encoder_processor(const char* type, const GgufTokens& tokens, std::int64_t start,
                       std::int64_t end) {
    return {{"type", type},
            {"cls", Json::array({tokens.texts[start], start})},
            {"sep", Json::array({tokens.texts[end], end})}};
}

std::string base64_of(const std::vector<double>& numbers) {
    std::vector<unsigned char> bytes, text((numbers.size() + 2) / 3 * 4 + 1);
    for (const double number : numbers)
        bytes.push_back(static_cast<unsigned char>(
            number >= -128 && number < 256 ? static_cast<int>(number) : 0));
    const int size = EVP_EncodeBlock(text.data(), bytes.data(), static_cast<int>(bytes.size()));
    return {text.begin(), text.begin() + size};
}

}  // namespace

std::string word_piece_text(const std::string& text, TokenKind kind) {
    constexpr std::string_view word_start = "▁";
    if (text.starts_with(word_start)) return text.substr(word_start.size());
    const bool is_whole =
        kind == TokenKind::control || (text.starts_with('[') && text.ends_with(']'));
    return is_whole ? text : "##" + text;
}

Json word_piece_json(const GgufMetadata& metadata, const GgufTokens& tokens) {
    Json tokenizer = json_literal(R"({"added_tokens": null, "post_processor": null,
        "normalizer": {"type": "BertNormalizer"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##"},
        "model": {"type": "WordPiece", "continuing_subword_prefix": "##",
                  "max_input_chars_per_word": 100, "unk_token": "", "vocab": {}}})");
    const bool lowers = metadata.flag("tokenizer.ggml.normalizer.lowercase", true);
    tokenizer["normalizer"]["lowercase"] = lowers;
    tokenizer["normalizer"]["strip_accents"] =
        metadata.flag("tokenizer.ggml.normalizer.strip_accents", lowers);
    const std::int64_t start = token_for(
        metadata, tokens, metadata.has("tokenizer.ggml.cls_token_id") ? "cls" : "bos", 101);
    tokenizer["post_processor"] = encoder_processor("BertProcessing", tokens, start,
                                                    token_for(metadata, tokens, "seperator", 102));
    const std::int64_t unknown = token_for(metadata, tokens, "unknown", 100);
    tokenizer["model"]["unk_token"] = word_piece_text(tokens.texts[unknown], tokens.kinds[unknown]);
    auto& vocabulary = tokenizer["model"]["vocab"].get_ref<Json::object_t&>();
    vocabulary.reserve(tokens.size());
    for (std::size_t id = 0; id < tokens.size(); ++id)
        vocabulary.emplace_back(word_piece_text(tokens.texts[id], tokens.kinds[id]), id);
    return tokenizer;
}

Json unigram_json(const GgufMetadata& metadata, const GgufTokens& tokens) {
    const Json marks{{"type", "Metaspace"},
                     {"replacement", "▁"},
                     {"add_prefix_space", metadata.flag("tokenizer.ggml.add_space_prefix", true)}};
    Json tokenizer{{"added_tokens", nullptr}, {"pre_tokenizer", marks}, {"decoder", marks}};
    if (metadata.flag("tokenizer.ggml.remove_extra_whitespaces", false)) {
        tokenizer["pre_tokenizer"] =
            json_literal(R"({"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}]})");
        tokenizer["pre_tokenizer"]["pretokenizers"].push_back(marks);
    }
    if (const char* key = "tokenizer.ggml.precompiled_charsmap"; metadata.has(key))
        tokenizer["normalizer"] = {
            {"type", "Precompiled"},
            {"precompiled_charsmap", base64_of(metadata.values.at(key).numbers)}};
    tokenizer["post_processor"] =
        encoder_processor("RobertaProcessing", tokens, token_for(metadata, tokens, "bos", 0),
                          token_for(metadata, tokens, "eos", 2));
    tokenizer["model"] = {{"type", "Unigram"},
                          {"unk_id", token_for(metadata, tokens, "unknown", 3)}};
    const std::vector<double>& scores =
        metadata.numbers("tokenizer.ggml.scores", tokens.texts.size());
    Json& vocabulary = tokenizer["model"]["vocab"];
    for (std::size_t id = 0; id < tokens.size(); ++id)
        vocabulary.push_back(Json::array({tokens.texts[id], scores[id]}));
    return tokenizer;
}

}  // namespace coild::model
