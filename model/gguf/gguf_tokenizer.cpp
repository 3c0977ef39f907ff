// Translates a GGUF file's tokenizer into the JSON files of a Hugging Face folder.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "model/gguf/gguf_tokens.h"
#include "model/gguf/translate.h"
#include "model/io/error.h"
#include "model/io/json.h"
#include "model/tokenizer/vocabulary.h"

namespace coild::model {
namespace {

// SentencePiece has no list of merges. It joins the two neighbours that form the token with the
// best score, so every way to cut a token into two others is a merge. Where scores tie, it takes
// the leftmost pair, which is the one with the longest left half. A converter that knew no scores
// wrote the same one for all tokens, and then the ids give the order.
Json merges_from_scores(const GgufMetadata& metadata, const GgufTokens& tokens) {
    constexpr std::size_t max_piece_bytes = 1024;
    constexpr std::size_t punctuation_bytes = 8;  // A merge is written as ["a","b"] and a comma.
    const std::vector<double>& scores =
        metadata.numbers("tokenizer.ggml.scores", tokens.texts.size());
    Vocabulary pieces;
    std::set<double> distinct;
    for (std::size_t id = 0; id < tokens.size(); ++id) {
        if (tokens.kinds[id] != TokenKind::normal) continue;
        pieces.add(tokens.texts[id], static_cast<Token>(id));
        if (distinct.size() < 2) distinct.insert(scores[id]);
    }
    // Sorting puts the best merge first.
    std::vector<std::tuple<double, std::ptrdiff_t, Token>> cuts;
    std::size_t merge_bytes = 0;
    for (std::size_t entry = 0; entry < pieces.size(); ++entry) {
        const std::string_view piece = pieces.text_of(entry);
        const Token id = pieces.id(entry);
        if (piece.size() > max_piece_bytes) continue;
        for (std::ptrdiff_t cut = 1; cut < std::ssize(piece); ++cut) {
            if (pieces.find(piece.substr(0, cut)) && pieces.find(piece.substr(cut))) {
                cuts.emplace_back(distinct.size() > 1 ? -scores[id] : id, -cut, id);
                if ((merge_bytes += piece.size() + punctuation_bytes) >
                    model_file_limits.max_bytes) {
                    metadata.refuse("tokenizer.ggml.tokens",
                                    "their merges pass the size limit of a tokenizer");
                }
            }
        }
    }
    std::sort(cuts.begin(), cuts.end());
    Json merges = Json::array();
    for (const auto& [rank, cut, id] : cuts) {
        const std::string_view piece = tokens.texts[id];
        merges.push_back(Json::array_t{piece.substr(0, -cut), piece.substr(-cut)});
    }
    return merges;
}

void describe_sentencepiece(const GgufMetadata& metadata, const GgufTokens& tokens, Json& tokenizer,
                            Json& bpe) {
    if (const char* key = "tokenizer.ggml.remove_extra_whitespaces"; metadata.flag(key, false)) {
        metadata.refuse(key, not_implemented);
    }
    const bool spaced = metadata.flag("tokenizer.ggml.add_space_prefix", true);
    const char* scheme = "tokenizer.ggml.metaspace.prepend_scheme";
    if (spaced && metadata.has(scheme)) {
        tokenizer["pre_tokenizer"] =
            json_literal(R"({"type": "Metaspace", "replacement": "▁", "split": false})");
        tokenizer["pre_tokenizer"]["prepend_scheme"] = metadata.text(scheme);
    } else {
        tokenizer["normalizer"] = json_literal(R"({"type": "Sequence", "normalizers": [
            {"type": "Prepend"},
            {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]})");
        tokenizer["normalizer"]["normalizers"].front()["prepend"] = spaced ? "▁" : "";
    }
    tokenizer["decoder"] = json_literal(R"({"type": "Sequence", "decoders": [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"}, {"type": "Fuse"},
        {"type": "Strip", "content": " ", "stop": 0}]})");
    tokenizer["decoder"]["decoders"].back()["start"] = spaced ? 1 : 0;
    bpe["byte_fallback"] = true;
    bpe["fuse_unk"] = true;
    if (const auto id = tokens.named(metadata, "unknown")) bpe["unk_token"] = tokens.texts[*id];
}

Json post_processor_of(const GgufMetadata& metadata, const GgufTokens& tokens,
                       bool adds_bos_by_default) {
    Json processor = json_literal(R"({"type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "bos"}}, {"Sequence": {"id": "A"}},
                   {"SpecialToken": {"id": "eos"}}],
        "special_tokens": {"bos": {"ids": []}, "eos": {"ids": []}}})");
    for (const auto& [role, by_default] :
         {std::pair("bos", adds_bos_by_default), std::pair("eos", false)}) {
        const auto id = tokens.named(metadata, role);
        if (metadata.flag(fmt::format("tokenizer.ggml.add_{}_token", role), by_default) && id)
            processor["special_tokens"][role]["ids"].push_back(*id);
    }
    return processor;
}

/// `kind` is gpt2, llama or gemma4. The last is like llama's SentencePiece, but lists its merges.
Json bpe_json(const GgufMetadata& metadata, const GgufTokens& tokens, const std::string& kind) {
    // An object copies its members when it grows, so the large ones are filled in last.
    Json tokenizer, bpe = json_literal(R"({"vocab": {}, "merges": []})");
    if (kind != "gpt2") describe_sentencepiece(metadata, tokens, tokenizer, bpe);
    const bool adds_bos_by_default =
        kind != "gpt2" || describe_byte_level(metadata, tokenizer, bpe);
    tokenizer["post_processor"] = post_processor_of(metadata, tokens, adds_bos_by_default);
    tokenizer["added_tokens"] = nullptr;

    // Appending to the vocabulary directly avoids a linear search for each new key.
    auto& vocabulary = bpe["vocab"].get_ref<Json::object_t&>();
    vocabulary.reserve(tokens.size());
    for (std::size_t id = 0; id < tokens.size(); ++id)
        vocabulary.emplace_back(tokens.texts[id], id);
    bpe["merges"] = kind == "llama" ? merges_from_scores(metadata, tokens)
                                    : Json(metadata.texts("tokenizer.ggml.merges"));
    tokenizer["model"] = std::move(bpe);
    return tokenizer;
}

Json tokenizer_json_of(const GgufMetadata& metadata, const GgufTokens& tokens) {
    const std::string& kind = metadata.text("tokenizer.ggml.model");
    if (!std::set<std::string_view>{"gpt2", "llama", "gemma4", "bert", "t5"}.contains(kind))
        metadata.refuse("tokenizer.ggml.model",
                        "coild implements gpt2, llama, gemma4, bert and t5");
    Json tokenizer = kind == "bert" ? word_piece_json(metadata, tokens)
                     : kind == "t5" ? unigram_json(metadata, tokens)
                                    : bpe_json(metadata, tokens, kind);

    // Most of Phi-3's added tokens swallow the white space after them, which no file records.
    const bool is_phi3 = kind == "llama" && metadata.text("general.architecture") == "phi3";
    const std::set<std::string_view> keep_spaces{"<unk>", "<s>", "<|endoftext|>"};
    for (std::size_t id = 0; id < tokens.size(); ++id) {
        const TokenKind own = tokens.kinds[id];
        const bool special = own == TokenKind::control || own == TokenKind::unknown;
        if (!special && own != TokenKind::user_defined) continue;
        Json& added = tokenizer["added_tokens"].emplace_back();
        added["content"] =
            kind == "bert" ? word_piece_text(tokens.texts[id], own) : tokens.texts[id];
        added["special"] = special;
        added["normalized"] = false;
        if (is_phi3 && !keep_spaces.contains(tokens.texts[id])) added["rstrip"] = true;
    }
    return tokenizer;
}

Json tokenizer_config_of(const GgufMetadata& metadata, const GgufTokens& tokens) {
    Json config = json_literal(R"({"chat_template": []})");
    for (const auto& [role, name] :
         {std::pair("bos", "bos_token"), std::pair("eos", "eos_token"),
          std::pair("unknown", "unk_token"), std::pair("padding", "pad_token")}) {
        if (const auto id = tokens.named(metadata, role)) config[name] = tokens.texts[*id];
    }
    for (const auto& [key, name] : {std::pair("tokenizer.chat_template", "default"),
                                    std::pair("tokenizer.chat_template.tool_use", "tool_use")}) {
        if (!metadata.has(key)) continue;
        Json& entry = config["chat_template"].emplace_back();
        entry["name"] = name;
        entry["template"] = metadata.text(key);
    }
    return config;
}

// The converter records only one of a model's end tokens. Like llama.cpp, coild recognises the
// others by their text.
Json generation_config_of(const GgufMetadata& metadata, const GgufTokens& tokens) {
    std::set<std::string_view> end_texts{"<|eot_id|>",    "<|eom_id|>", "<|end_of_text|>",
                                         "<|im_end|>",    "<|end|>",    "<|endoftext|>",
                                         "<end_of_turn>", "<|return|>", "<|call|>"};
    // In gpt-oss's format, this ends only one message of a reply.
    if (metadata.text("general.architecture") == "gpt-oss") end_texts.erase("<|end|>");
    const bool is_gemma4 = metadata.text("general.architecture") == "gemma4";
    if (is_gemma4) end_texts = {"<eos>", "<turn|>", "<|tool_response>"};
    std::set<std::int64_t> ends;
    for (const char* role : {"eos", "eot", "eom"}) {
        if (const auto id = tokens.named(metadata, role)) ends.insert(*id);
    }
    for (std::size_t id = 0; id < tokens.size(); ++id) {
        if ((is_gemma4 || tokens.kinds[id] == TokenKind::control) &&
            end_texts.contains(tokens.texts[id])) {
            ends.insert(static_cast<std::int64_t>(id));
        }
    }

    Json config;
    config["eos_token_id"] = ends;
    if (const auto id = tokens.named(metadata, "bos")) config["bos_token_id"] = *id;
    for (const auto& [suffix, name] :
         {std::pair("temp", "temperature"), std::pair("top_k", "top_k"),
          std::pair("top_p", "top_p"), std::pair("min_p", "min_p"),
          std::pair("penalty_repeat", "repetition_penalty")}) {
        const std::string key = std::string("general.sampling.") + suffix;
        // Going through a float's shortest decimal turns a stored 0.7F into 0.7, not 0.699999988.
        if (metadata.has(key))
            config[name] =
                json_literal(fmt::format("{}", static_cast<float>(metadata.number(key))));
    }
    return config;
}

}  // namespace

void add_gguf_tokenizer(const GgufMetadata& metadata, ModelFiles& files) {
    const GgufTokens tokens(metadata);
    files["tokenizer.json"] = dump_json(tokenizer_json_of(metadata, tokens));
    files["tokenizer_config.json"] = dump_json(tokenizer_config_of(metadata, tokens));
    files["generation_config.json"] = dump_json(generation_config_of(metadata, tokens));
}

}  // namespace coild::model
