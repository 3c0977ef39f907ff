#include <array>

#include "model/io/error.h"
#include "model/io/utf8.h"
#include "model/tokenizer/definition.h"

namespace coild::model {
namespace {

constexpr std::string_view unknown_part = "coild does not implement this part of a tokenizer";

// Each step of a sequence costs a level of recursion for every text.
constexpr std::size_t max_sequence_steps = 32;

// A template may name a list of ids many times, so a small file could ask for any number.
constexpr std::size_t max_template_tokens = 1024;

/// Flattens a component into its steps. It may be missing, a single step, or a Sequence whose steps
/// are under `key`.
std::vector<JsonValue> steps_of(JsonValue component, const char* key) {
    if (!component) return {};
    if (component["type"].text() != "Sequence") return {component};
    std::vector<JsonValue> steps;
    for (const JsonValue& item : component[key].items()) {
        for (const JsonValue& step : steps_of(item, key)) steps.push_back(step);
    }
    if (steps.size() > max_sequence_steps) {
        component[key].refuse(fmt::format("the limit is {} steps", max_sequence_steps));
    }
    return steps;
}

std::string read_pattern(JsonValue pattern) {
    if (pattern["String"]) return Pattern::escape(pattern["String"].text());
    return pattern["Regex"].text();
}

Normalizer read_normalizer(JsonValue step) {
    const std::string& type = step["type"].text();
    if (type == "NFC") return Normalizer::compose();
    if (type == "Prepend") return Normalizer::prepend(step["prepend"].text());
    if (type != "Replace") step["type"].refuse(unknown_part);
    return Normalizer::replace(read_pattern(step["pattern"]), step["content"].text());
}

PreTokenizer read_metaspace(JsonValue step) {
    PreTokenizer result{.space = step["replacement"].text(),
                        .prefix = PreTokenizer::Prefix::always};
    if (result.space.empty() || character_at(result.space, 0) != result.space)
        step["replacement"].refuse("it must be one character");
    const std::string scheme = step["prepend_scheme"] ? step["prepend_scheme"].text() : "always";
    if (scheme == "never" || !step["add_prefix_space"].flag(true)) {
        result.prefix = PreTokenizer::Prefix::never;
    } else if (scheme == "first") {
        result.prefix = PreTokenizer::Prefix::first;
    } else if (scheme != "always") {
        step["prepend_scheme"].refuse(unknown_part);
    }
    if (step["split"].flag(true))
        result.pattern = fmt::format("{0}[^{0}]*", Pattern::escape(result.space));
    return result;
}

Pattern::Cut read_cut(JsonValue split) {
    const std::string& behavior = split["behavior"].text();
    const bool inverted = split["invert"].flag(false);
    if (behavior == "Isolated") return Pattern::Cut::around;
    if (behavior == "Removed" && inverted) return Pattern::Cut::matches_only;
    if (behavior == "MergedWithPrevious" && !inverted) return Pattern::Cut::after;
    split["behavior"].refuse(unknown_part);
}

void read_pre_tokenizer(JsonValue step, TokenizerDefinition& definition) {
    if (definition.byte_level) step["type"].refuse("coild implements nothing after ByteLevel");
    const std::string& type = step["type"].text();
    if (type == "ByteLevel") {
        definition.byte_level = true;
        definition.pre_tokenizers.push_back(byte_level_pre_tokenizer(
            step["add_prefix_space"].flag(true), step["use_regex"].flag(true)));
    } else if (type == "Metaspace") {
        for (const PreTokenizer& earlier : definition.pre_tokenizers) {
            if (earlier.prefix != PreTokenizer::Prefix::never)
                step["type"].refuse("only one step may add a prefix");
        }
        definition.pre_tokenizers.push_back(read_metaspace(step));
    } else if (type == "Digits") {
        // In `tokenizers` this step alone uses Unicode 17, which added these digits.
        const std::string digit = R"([\p{N}\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}])";
        const bool single = step["individual_digits"].flag(false);
        definition.pre_tokenizers.push_back({.pattern = single ? digit : digit + '+'});
    } else if (type == "Split") {
        const Pattern::Cut cut = read_cut(step);
        definition.pre_tokenizers.push_back({.pattern = read_pattern(step["pattern"]), .cut = cut});
    } else {
        step["type"].refuse(unknown_part);
    }
}

void read_post_processor(JsonValue step, TokenizerDefinition& definition) {
    const std::string& type = step["type"].text();
    if (type == "ByteLevel") return;  // It changes only offsets.
    if (type != "TemplateProcessing") step["type"].refuse(unknown_part);
    std::vector<Token> before;
    int texts = 0;
    for (const JsonValue& piece : step["single"].items()) {
        if (piece["Sequence"]) {
            ++texts;
            continue;
        }
        const std::string& name = piece["SpecialToken"]["id"].text();
        for (const JsonValue& id : step["special_tokens"][name.c_str()]["ids"].items()) {
            (texts == 0 ? before : definition.after_prompt).push_back(read_token_id(id));
        }
        if (before.size() + definition.after_prompt.size() > max_template_tokens)
            step["single"].refuse(fmt::format("it may add {} tokens", max_template_tokens));
    }
    if (texts != 1) step["single"].refuse("it must have the text once");
    definition.before_prompt.insert(definition.before_prompt.begin(), before.begin(), before.end());
}

// Only these steps, in this order, can be applied to one token at a time, as streaming needs.
Decoder read_decoder(JsonValue component, bool byte_level) {
    const std::vector<JsonValue> steps = steps_of(component, "decoders");
    auto next = steps.begin();
    const auto take = [&](std::string_view type) -> const JsonValue* {
        return next != steps.end() && (*next)["type"].text() == type ? &*next++ : nullptr;
    };
    Decoder decoder;
    if (byte_level) {
        take("ByteLevel");
    } else {
        if (const JsonValue* step = take("Replace")) {
            decoder.space = (*step)["pattern"]["String"].text();
            if (decoder.space.empty() || (*step)["content"].text() != " ")
                step->refuse(unknown_part);
        }
        decoder.byte_fallback = take("ByteFallback") != nullptr;
        if (const JsonValue* step = take("Fuse") ? take("Strip") : nullptr) {
            if ((*step)["content"].text() != " ") (*step)["content"].refuse(unknown_part);
            (*step)["stop"].integer(0, 0);
            decoder.strips_space = (*step)["start"].integer(0, 1) == 1;
        }
    }
    if (next != steps.end()) (*next)["type"].refuse("coild does not implement this decoder here");
    if (steps.empty()) component.refuse("coild needs a decoder");
    return decoder;
}

std::pair<std::string, std::string> read_merge(JsonValue merge) {
    if (merge.is_text()) {
        if (auto pair = split_merge(merge.text())) return std::move(*pair);
    } else if (const std::vector<JsonValue> pair = merge.items(); pair.size() == 2) {
        return {pair[0].text(), pair[1].text()};
    }
    merge.refuse("a merge must be two tokens");
}

void read_bpe_options(JsonValue model, TokenizerDefinition& definition) {
    if (model["type"] && model["type"].text() != "BPE") {
        model["type"].refuse("coild implements only BPE");
    }
    if (model["dropout"] && model["dropout"].number(0, 1) > 0)
        model["dropout"].refuse(unknown_part);
    for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
        if (model[key] && !model[key].text().empty()) model[key].refuse(unknown_part);
    }
    if (model["unk_token"]) definition.unknown_token = model["unk_token"].text();
    definition.fuse_unknown = model["fuse_unk"].flag(false);
    definition.byte_fallback = model["byte_fallback"].flag(false);
    definition.ignore_merges = model["ignore_merges"].flag(false);
    // The streams took the entries. These calls check that both were present and of the right type.
    model["vocab"].members();
    model["merges"].items();
}

}  // namespace

Token read_token_id(JsonValue id) {
    return static_cast<Token>(id.integer(0, max_vocabulary - 1));
}

JsonStream vocabulary_stream(std::vector<std::string_view> keys, Vocabulary& vocabulary) {
    return {std::move(keys), [&vocabulary](std::string_view text, JsonValue id) {
                // Other kinds of model have a list here, without keys. They are refused later.
                if (!text.empty()) vocabulary.add(text, read_token_id(id));
            }};
}

AddedToken read_added_token(JsonValue token, bool special) {
    if (token.is_text()) return {.text = token.text(), .normalized = !special, .special = special};
    special = token["special"].flag(special);
    return {.text = token["content"].text(),
            .single_word = token["single_word"].flag(false),
            .lstrip = token["lstrip"].flag(false),
            .rstrip = token["rstrip"].flag(false),
            .normalized = token["normalized"].flag(!special),
            .special = special};
}

PreTokenizer byte_level_pre_tokenizer(bool add_prefix_space, bool use_regex) {
    constexpr const char* words =
        R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
    return {.prefix = add_prefix_space ? PreTokenizer::Prefix::always : PreTokenizer::Prefix::never,
            .pattern = use_regex ? words : ""};
}

std::optional<std::pair<std::string, std::string>> split_merge(std::string_view line) {
    const std::size_t space = line.find(' ');
    if (space == std::string_view::npos || space != line.rfind(' ')) return std::nullopt;
    return std::pair<std::string, std::string>(line.substr(0, space), line.substr(space + 1));
}

// "truncation" and "padding" are left unread. They record how a training run shaped its batches,
// and `transformers` too turns them off unless a call asks for them.
TokenizerDefinition read_tokenizer_json(std::string_view text, const std::string& name) {
    TokenizerDefinition definition{.source = name};
    const std::array streams{
        vocabulary_stream({"model", "vocab"}, definition.vocabulary),
        JsonStream{{"model", "merges"}, [&](std::string_view /*key*/, JsonValue merge) {
                       if (merge.is_text() && merge.text().starts_with("#version")) return;
                       definition.merges.push_back(read_merge(merge));
                   }}};
    const JsonFile file(text, name, model_file_limits, streams);

    read_bpe_options(file["model"], definition);
    for (const JsonValue& step : steps_of(file["normalizer"], "normalizers")) {
        definition.normalizers.push_back(read_normalizer(step));
    }
    for (const JsonValue& step : steps_of(file["pre_tokenizer"], "pretokenizers")) {
        read_pre_tokenizer(step, definition);
    }
    for (const JsonValue& step : steps_of(file["post_processor"], "processors")) {
        read_post_processor(step, definition);
    }
    definition.decoder = read_decoder(file["decoder"], definition.byte_level);
    if (const JsonValue added = file["added_tokens"]) {
        for (const JsonValue& token : added.items()) {
            definition.added_tokens.push_back(read_added_token(token, false));
        }
    }
    return definition;
}

}  // namespace coild::model
