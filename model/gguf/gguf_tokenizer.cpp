#include <algorithm>
#include <set>
#include <tuple>

#include "model/gguf/translate.h"
#include "model/io/error.h"
#include "model/io/json_text.h"
#include "model/tokenizer/vocabulary.h"

namespace coild::model {
namespace {

enum class TokenKind { normal = 1, unknown, control, user_defined, unused, byte };

/// A file's tokens, less the unused ones that pad the list to the embedding's length.
struct GgufTokens {
    explicit GgufTokens(const GgufMetadata& metadata)
        : texts(metadata.texts("tokenizer.ggml.tokens")) {
        const char* key = "tokenizer.ggml.token_type";
        kinds.assign(texts.size(), TokenKind::normal);
        if (metadata.has(key)) {
            std::ranges::transform(
                metadata.numbers(key, texts.size()), kinds.begin(), [](double kind) {
                    return static_cast<TokenKind>(static_cast<int>(std::clamp(kind, 1.0, 6.0)));
                });
        }
        while (!kinds.empty() && kinds.back() == TokenKind::unused) kinds.pop_back();
        if (kinds.empty()) metadata.refuse("tokenizer.ggml.tokens", "a model needs tokens");
    }

    std::size_t size() const { return kinds.size(); }

    std::optional<std::int64_t> named(const GgufMetadata& metadata, std::string_view role) const {
        const std::string key = fmt::format("tokenizer.ggml.{}_token_id", role);
        // Older converters wrote -1, as an unsigned number, for a token that a model lacks.
        if (!metadata.has(key) || metadata.number(key) == 0xFFFFFFFF) return std::nullopt;
        return metadata.integer(key, 0, std::ssize(texts) - 1);
    }

    const std::vector<std::string>& texts;
    std::vector<TokenKind> kinds;
};

std::string split_then_bytes(std::string_view digits) {
    const std::string words = fmt::format(
        R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|)"
        R"(\s*[\r\n]+|\s+(?!\S)|\s+)",
        digits);
    return fmt::format(R"({{"type": "Split", "behavior": "Isolated", "pattern": {{"Regex": {}}}}},
        {{"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}})",
                       json_string(words));
}

/// A file names its pre-tokenizer and does not describe it. Returns whether a start token is usual.
bool describe_byte_level(const GgufMetadata& metadata, JsonObjectText& tokenizer,
                         JsonObjectText& bpe) {
    const char* key = "tokenizer.ggml.pre";
    const bool is_old_gpt2 = !metadata.has(key) && metadata.text("general.architecture") == "gpt2";
    const std::string name = is_old_gpt2 ? "gpt-2" : metadata.text(key);
    const bool is_llama3 = name == "llama-bpe" || name == "llama3" || name == "llama-v3";
    std::string steps = R"({"type": "ByteLevel", "add_prefix_space": false})";
    if (is_llama3) {
        steps = split_then_bytes(R"(\p{N}{1,3})");
    } else if (name == "qwen2" || name == "deepseek-r1-qwen") {
        steps = split_then_bytes(R"(\p{N})");
        tokenizer.add_json("normalizer", R"({"type": "NFC"})");
    } else if (name == "smollm" || name == "refact" || name == "starcoder") {
        steps.insert(0, R"({"type": "Digits", "individual_digits": true}, )");
    } else if (name != "gpt-2") {
        metadata.refuse(key,
                        "coild implements gpt-2, llama-bpe, qwen2, deepseek-r1-qwen, smollm, "
                        "refact and starcoder");
    }
    tokenizer.add_json("pre_tokenizer",
                       R"({"type": "Sequence", "pretokenizers": [)" + steps + "]}");
    tokenizer.add_json("decoder", R"({"type": "ByteLevel"})");
    JsonListText merges;
    for (const std::string& merge : metadata.texts("tokenizer.ggml.merges")) {
        merges.add_json(json_string(merge));
    }
    bpe.add_json("merges", merges.finish());
    bpe.add_flag("ignore_merges", is_llama3);
    return is_llama3;
}

// SentencePiece joins the neighbours that make the token with the best score, so every way to cut a
// token in two is a merge. Where scores tie it takes the leftmost pair, which has the longest left
// half. A converter that knew no scores wrote the same for all, and then the ids give the order.
std::string merges_from_scores(const GgufMetadata& metadata, const GgufTokens& tokens) {
    constexpr std::size_t max_piece_bytes = 1024;
    const std::vector<double>& scores =
        metadata.numbers("tokenizer.ggml.scores", tokens.texts.size());
    Vocabulary pieces;
    std::set<double> distinct;
    for (std::size_t id = 0; id < tokens.size(); ++id) {
        if (tokens.kinds[id] != TokenKind::normal) continue;
        pieces.add(tokens.texts[id], static_cast<Token>(id));
        if (distinct.size() < 2) distinct.insert(scores[id]);
    }
    std::vector<std::tuple<double, std::ptrdiff_t, Token>> cuts;  // Each sorts best first.
    std::size_t merge_bytes = 0;
    for (std::size_t entry = 0; entry < pieces.size(); ++entry) {
        const std::string_view piece = pieces.spelling(entry);
        const Token id = pieces.id(entry);
        if (piece.size() > max_piece_bytes) continue;
        for (std::ptrdiff_t cut = 1; cut < std::ssize(piece); ++cut) {
            if (pieces.find(piece.substr(0, cut)) && pieces.find(piece.substr(cut))) {
                cuts.emplace_back(distinct.size() > 1 ? -scores[id] : id, -cut, id);
                if ((merge_bytes += piece.size()) > model_file_limits.max_bytes) {
                    metadata.refuse("tokenizer.ggml.tokens",
                                    "their merges pass the size limit of a tokenizer");
                }
            }
        }
    }
    std::sort(cuts.begin(), cuts.end());
    JsonListText merges;
    for (const auto& [rank, cut, id] : cuts) {
        const std::string_view piece = tokens.texts[id];
        merges.add_json(fmt::format("[{},{}]", json_string(piece.substr(0, -cut)),
                                    json_string(piece.substr(-cut))));
    }
    return merges.finish();
}

void describe_sentencepiece(const GgufMetadata& metadata, const GgufTokens& tokens,
                            JsonObjectText& tokenizer, JsonObjectText& bpe) {
    if (const char* key = "tokenizer.ggml.remove_extra_whitespaces"; metadata.flag(key, false)) {
        metadata.refuse(key, "coild does not implement this option");
    }
    const bool spaced = metadata.flag("tokenizer.ggml.add_space_prefix", true);
    const char* scheme = "tokenizer.ggml.metaspace.prepend_scheme";
    if (spaced && metadata.has(scheme)) {
        tokenizer.add_json(
            "pre_tokenizer",
            fmt::format(
                R"({{"type": "Metaspace", "replacement": "▁", "split": false, "prepend_scheme": {}}})",
                json_string(metadata.text(scheme))));
    } else {
        tokenizer.add_json("normalizer", fmt::format(R"({{"type": "Sequence", "normalizers": [
            {{"type": "Prepend", "prepend": "{}"}},
            {{"type": "Replace", "pattern": {{"String": " "}}, "content": "▁"}}]}})",
                                                     spaced ? "▁" : ""));
    }
    tokenizer.add_json("decoder", fmt::format(R"({{"type": "Sequence", "decoders": [
        {{"type": "Replace", "pattern": {{"String": "▁"}}, "content": " "}},
        {{"type": "ByteFallback"}}, {{"type": "Fuse"}},
        {{"type": "Strip", "content": " ", "start": {}, "stop": 0}}]}})",
                                              spaced ? 1 : 0));
    bpe.add_json("merges", merges_from_scores(metadata, tokens));
    bpe.add_flag("byte_fallback", true);
    bpe.add_flag("fuse_unk", true);
    if (const auto id = tokens.named(metadata, "unknown"))
        bpe.add_text("unk_token", tokens.texts[*id]);
}

std::string post_processor_json(const GgufMetadata& metadata, const GgufTokens& tokens,
                                bool usual_start) {
    const auto ids = [&](std::string_view role, bool usual) {
        const auto id = tokens.named(metadata, role);
        const bool added = metadata.flag(fmt::format("tokenizer.ggml.add_{}_token", role), usual);
        return added && id ? std::to_string(*id) : "";
    };
    return fmt::format(R"({{"type": "TemplateProcessing",
        "single": [{{"SpecialToken": {{"id": "bos"}}}}, {{"Sequence": {{"id": "A"}}}}, {{"SpecialToken": {{"id": "eos"}}}}],
        "special_tokens": {{"bos": {{"ids": [{}]}}, "eos": {{"ids": [{}]}}}}}})",
                       ids("bos", usual_start), ids("eos", false));
}

std::string tokenizer_json_of(const GgufMetadata& metadata, const GgufTokens& tokens) {
    JsonObjectText tokenizer, bpe, vocabulary;
    const std::string& kind = metadata.text("tokenizer.ggml.model");
    if (kind != "gpt2" && kind != "llama") {
        metadata.refuse("tokenizer.ggml.model", "coild implements gpt2 and llama");
    }
    if (kind == "llama") describe_sentencepiece(metadata, tokens, tokenizer, bpe);
    const bool usual_start = kind == "llama" || describe_byte_level(metadata, tokenizer, bpe);

    JsonListText added;
    for (std::size_t id = 0; id < tokens.size(); ++id) {
        vocabulary.add(tokens.texts[id], id);
        const TokenKind own = tokens.kinds[id];
        const bool special = own == TokenKind::control || own == TokenKind::unknown;
        if (special || own == TokenKind::user_defined) {
            added.add_json(fmt::format(R"({{"content": {}, "special": {}, "normalized": false}})",
                                       json_string(tokens.texts[id]), special));
        }
    }
    bpe.add_json("vocab", vocabulary.finish());
    tokenizer.add_json("added_tokens", added.finish());
    tokenizer.add_json("post_processor", post_processor_json(metadata, tokens, usual_start));
    tokenizer.add_json("model", bpe.finish());
    return tokenizer.finish();
}

std::string tokenizer_config_of(const GgufMetadata& metadata, const GgufTokens& tokens) {
    JsonObjectText config;
    for (const auto& [role, name] :
         {std::pair("bos", "bos_token"), std::pair("eos", "eos_token"),
          std::pair("unknown", "unk_token"), std::pair("padding", "pad_token")}) {
        if (const auto id = tokens.named(metadata, role)) config.add_text(name, tokens.texts[*id]);
    }
    JsonListText templates;
    for (const auto& [key, name] : {std::pair("tokenizer.chat_template", "default"),
                                    std::pair("tokenizer.chat_template.tool_use", "tool_use")}) {
        if (!metadata.has(key)) continue;
        templates.add_json(fmt::format(R"({{"name": "{}", "template": {}}})", name,
                                       json_string(metadata.text(key))));
    }
    config.add_json("chat_template", templates.finish());
    return config.finish();
}

// The converter keeps one of a model's end tokens. llama.cpp knows the others by their spelling.
std::string generation_config_of(const GgufMetadata& metadata, const GgufTokens& tokens) {
    const std::set<std::string_view> end_spellings{"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>",
                                                   "<|im_end|>", "<|end|>",    "<|endoftext|>"};
    std::set<std::int64_t> ends;
    for (const char* role : {"eos", "eot", "eom"}) {
        if (const auto id = tokens.named(metadata, role)) ends.insert(*id);
    }
    for (std::size_t id = 0; id < tokens.size(); ++id) {
        if (tokens.kinds[id] == TokenKind::control && end_spellings.contains(tokens.texts[id])) {
            ends.insert(static_cast<std::int64_t>(id));
        }
    }
    JsonListText end_list;
    for (const std::int64_t id : ends) end_list.add_json(std::to_string(id));

    JsonObjectText config;
    config.add_json("eos_token_id", end_list.finish());
    if (const auto id = tokens.named(metadata, "bos")) config.add("bos_token_id", *id);
    for (const auto& [suffix, name] :
         {std::pair("temp", "temperature"), std::pair("top_k", "top_k"),
          std::pair("top_p", "top_p"), std::pair("min_p", "min_p"),
          std::pair("penalty_repeat", "repetition_penalty")}) {
        const std::string key = std::string("general.sampling.") + suffix;
        // Printed as a float, the 0.7 that was stored reads back as 0.7.
        if (metadata.has(key)) config.add(name, static_cast<float>(metadata.number(key)));
    }
    return config.finish();
}

}  // namespace

void add_gguf_tokenizer(const GgufMetadata& metadata, ModelFiles& files) {
    const GgufTokens tokens(metadata);
    files["tokenizer.json"] = tokenizer_json_of(metadata, tokens);
    files["tokenizer_config.json"] = tokenizer_config_of(metadata, tokens);
    files["generation_config.json"] = generation_config_of(metadata, tokens);
}

}  // namespace coild::model
