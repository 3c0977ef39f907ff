// The pre-tokenizers of byte-level BPE, by the names that llama.cpp gives them.
#include <fmt/format.h>

#include "model/gguf/gguf_tokens.h"

namespace coild::model {
namespace {

/// How a byte-level tokenizer cuts words, under the name that a GGUF file has for that.
struct WordCuts {
    std::string_view name;
    std::string pattern;       ///< If it is empty, GPT-2's is used.
    bool cuts_digits = false;  ///< Whether each digit is cut off first.
    bool composes = false;     ///< Whether the text is put in NFC.
    bool whole_words = false;  ///< Whether a word that is a token skips the merges.
    bool starts = false;       ///< Whether a start token is added by default.
};

std::vector<WordCuts> known_word_cuts() {
    const std::string endings = "(?i:'s|'t|'re|'ve|'m|'ll|'d)", lead = R"([^\r\n\p{L}\p{N}]?)";
    const auto pattern = [](const std::string& words, const char* digits, const char* slash) {
        return words + '|' + digits + R"(| ?[^\s\p{L}\p{N}]+[\r\n)" + slash +
               R"(]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
    };
    const auto words_by_case = [&](const std::string& ending) {
        return fmt::format("{0}{1}*{2}+{3}|{0}{1}+{2}*{3}", lead,
                           R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])", R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])",
                           ending);
    };
    const std::string words = endings + '|' + lead + R"(\p{L}+)";
    const std::string llama3 = pattern(words, R"(\p{N}{1,3})", "");
    const std::string qwen2 = pattern(words, R"(\p{N})", "");
    const std::string qwen35 =
        endings + '|' + lead +
        R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
    const std::string tekken = pattern(words_by_case(""), R"(\p{N})", "/");
    return {
        {"gpt-2"},
        {.name = "smollm", .cuts_digits = true},
        {.name = "refact", .cuts_digits = true},
        {.name = "starcoder", .cuts_digits = true},
        {.name = "llama-bpe", .pattern = llama3, .whole_words = true, .starts = true},
        {.name = "llama3", .pattern = llama3, .whole_words = true, .starts = true},
        {.name = "llama-v3", .pattern = llama3, .whole_words = true, .starts = true},
        {.name = "lfm2", .pattern = llama3, .whole_words = true, .starts = true},
        {.name = "qwen35", .pattern = qwen35, .composes = true},
        {.name = "smaug-bpe", .pattern = llama3, .whole_words = true},
        {.name = "dbrx", .pattern = llama3},
        {.name = "qwen2", .pattern = qwen2, .composes = true},
        {.name = "deepseek-r1-qwen", .pattern = qwen2, .composes = true},
        {.name = "tekken", .pattern = tekken, .whole_words = true, .starts = true},
        {.name = "pixtral", .pattern = tekken, .whole_words = true, .starts = true},
        {.name = "gpt-4o", .pattern = pattern(words_by_case(endings + '?'), R"(\p{N}{1,3})", "/")}};
}

WordCuts find_word_cuts(const GgufMetadata& metadata) {
    const char* key = "tokenizer.ggml.pre";
    const bool is_old_gpt2 = !metadata.has(key) && metadata.text("general.architecture") == "gpt2";
    const std::string name = is_old_gpt2 ? "gpt-2" : metadata.text(key);
    std::string names;
    for (const WordCuts& cuts : known_word_cuts()) {
        if (cuts.name == name) return cuts;
        names.append(names.empty() ? "" : ", ").append(cuts.name);
    }
    metadata.refuse(key, "coild implements " + names);
}

}  // namespace

bool describe_byte_level(const GgufMetadata& metadata, Json& tokenizer, Json& bpe) {
    const WordCuts cuts = find_word_cuts(metadata);
    std::string steps = R"({"type": "ByteLevel", "add_prefix_space": false})";
    if (!cuts.pattern.empty()) {
        steps =
            fmt::format(R"({{"type": "Split", "behavior": "Isolated", "pattern": {{"Regex": {}}}}},
            {{"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}})",
                        json_string(cuts.pattern));
    }
    if (cuts.cuts_digits) steps.insert(0, R"({"type": "Digits", "individual_digits": true}, )");
    if (cuts.composes) tokenizer["normalizer"]["type"] = "NFC";
    tokenizer["pre_tokenizer"] =
        json_literal(R"({"type": "Sequence", "pretokenizers": [)" + steps + "]}");
    tokenizer["decoder"]["type"] = "ByteLevel";
    bpe["ignore_merges"] = cuts.whole_words;
    return cuts.starts;
}

}  // namespace coild::model
