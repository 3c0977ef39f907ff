// The pre-tokenizers of byte-level BPE, by the names that llama.cpp gives them.
#include <fmt/format.h>

#include "model/gguf/gguf_tokens.h"

namespace coild::model {
namespace {

/// A byte-level pre-tokenizer, under the name that `tokenizer.ggml.pre` has for it.
struct NamedPreTokenizer {
    std::string_view name;
    std::string pattern;         ///< If it is empty, GPT-2's is used.
    bool splits_digits = false;  ///< Whether each digit is cut off first.
    bool uses_nfc = false;       ///< Whether the text is put in NFC.
    bool ignore_merges = false;  ///< Whether a word that is a token skips the merges.
    bool adds_bos = false;       ///< Whether a start token is added by default.
};

std::vector<NamedPreTokenizer> known_pre_tokenizers() {
    const std::string contractions = "(?i:'s|'t|'re|'ve|'m|'ll|'d)", lead = R"([^\r\n\p{L}\p{N}]?)";
    const auto pattern = [](const std::string& words, const char* digits, const char* slash) {
        return words + '|' + digits + R"(| ?[^\s\p{L}\p{N}]+[\r\n)" + slash +
               R"(]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
    };
    const auto words_by_case = [&](const std::string& ending) {
        return fmt::format("{0}{1}*{2}+{3}|{0}{1}+{2}*{3}", lead,
                           R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])", R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])",
                           ending);
    };
    const std::string words = contractions + '|' + lead + R"(\p{L}+)";
    const std::string llama3 = pattern(words, R"(\p{N}{1,3})", "");
    const std::string qwen2 = pattern(words, R"(\p{N})", "");
    const std::string qwen35 =
        contractions + '|' + lead +
        R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
    const std::string tekken = pattern(words_by_case(""), R"(\p{N})", "/");
    return {{"gpt-2"},
            {.name = "smollm", .splits_digits = true},
            {.name = "refact", .splits_digits = true},
            {.name = "starcoder", .splits_digits = true},
            {.name = "llama-bpe", .pattern = llama3, .ignore_merges = true, .adds_bos = true},
            {.name = "llama3", .pattern = llama3, .ignore_merges = true, .adds_bos = true},
            {.name = "llama-v3", .pattern = llama3, .ignore_merges = true, .adds_bos = true},
            {.name = "lfm2", .pattern = llama3, .ignore_merges = true, .adds_bos = true},
            {.name = "qwen35", .pattern = qwen35, .uses_nfc = true},
            {.name = "smaug-bpe", .pattern = llama3, .ignore_merges = true},
            {.name = "dbrx", .pattern = llama3},
            {.name = "qwen2", .pattern = qwen2, .uses_nfc = true},
            {.name = "deepseek-r1-qwen", .pattern = qwen2, .uses_nfc = true},
            {.name = "tekken", .pattern = tekken, .ignore_merges = true, .adds_bos = true},
            {.name = "pixtral", .pattern = tekken, .ignore_merges = true, .adds_bos = true},
            {.name = "gpt-4o",
             .pattern = pattern(words_by_case(contractions + '?'), R"(\p{N}{1,3})", "/")}};
}

NamedPreTokenizer find_pre_tokenizer(const GgufMetadata& metadata) {
    const char* key = "tokenizer.ggml.pre";
    const bool is_old_gpt2 = !metadata.has(key) && metadata.text("general.architecture") == "gpt2";
    const std::string name = is_old_gpt2 ? "gpt-2" : metadata.text(key);
    std::string names;
    for (const NamedPreTokenizer& named : known_pre_tokenizers()) {
        if (named.name == name) return named;
        names.append(names.empty() ? "" : ", ").append(named.name);
    }
    metadata.refuse(key, "coild implements " + names);
}

}  // namespace

bool describe_byte_level(const GgufMetadata& metadata, Json& tokenizer, Json& bpe) {
    const NamedPreTokenizer named = find_pre_tokenizer(metadata);
    std::string steps = R"({"type": "ByteLevel", "add_prefix_space": false})";
    if (!named.pattern.empty()) {
        steps =
            fmt::format(R"({{"type": "Split", "behavior": "Isolated", "pattern": {{"Regex": {}}}}},
            {{"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}})",
                        json_string(named.pattern));
    }
    if (named.splits_digits) steps.insert(0, R"({"type": "Digits", "individual_digits": true}, )");
    if (named.uses_nfc) tokenizer["normalizer"]["type"] = "NFC";
    tokenizer["pre_tokenizer"] =
        json_literal(R"({"type": "Sequence", "pretokenizers": [)" + steps + "]}");
    tokenizer["decoder"]["type"] = "ByteLevel";
    bpe["ignore_merges"] = named.ignore_merges;
    return named.adds_bos;
}

}  // namespace coild::model
