#include <array>

#include "model/io/error.h"
#include "model/io/utf8.h"
#include "model/tokenizer/character_map.h"
#include "model/tokenizer/definition.h"
#include "model/tokenizer/unicode_additions.h"

namespace coild::model {
namespace {

// Each step of a sequence costs a level of recursion for every text.
constexpr std::size_t max_sequence_steps = 32;

// WordPiece's work on a word grows with the square of its length.
constexpr std::int64_t max_word_piece_characters = 1000;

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

void read_bert_normalizer(JsonValue step, std::vector<Normalizer>& steps) {
    if (step["clean_text"].flag(true)) {
        steps.push_back(Normalizer::replace(fmt::format("[{}]+", bert_controls), ""));
        steps.push_back(Normalizer::replace(R"((?! )\s)", " "));
    }
    if (step["handle_chinese_chars"].flag(true)) {
        steps.push_back(Normalizer::rewrite(
            R"([\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF})"
            R"(\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])",
            [](std::string_view character) { return fmt::format(" {} ", character); }));
    }
    const bool lowers = step["lowercase"].flag(true);
    if (step["strip_accents"].flag(lowers)) {
        steps.push_back(Normalizer::decompose());
        steps.push_back(Normalizer::replace(fmt::format("[{}]+", bert_accents), ""));
    }
    if (lowers) steps.push_back(Normalizer::lower_case());
}

void read_normalizer(JsonValue step, std::vector<Normalizer>& steps) {
    const std::string& type = step["type"].text();
    if (type == "NFC") {
        steps.push_back(Normalizer::compose());
    } else if (type == "Prepend") {
        steps.push_back(Normalizer::prepend(step["prepend"].text()));
    } else if (type == "Replace") {
        steps.push_back(Normalizer::replace(read_pattern(step["pattern"]), step["content"].text()));
    } else if (type == "BertNormalizer") {
        read_bert_normalizer(step, steps);
    } else if (type == "Precompiled") {
        steps.push_back(Normalizer::rewrite("(?s).+", CharacterMap(step["precompiled_charsmap"])));
    } else if (type == "Strip") {
        if (step["strip_left"].flag(true)) steps.push_back(Normalizer::replace(R"(\A\s+)", ""));
        // The lookbehind tries each run of white space once, which keeps the search linear.
        if (step["strip_right"].flag(true))
            steps.push_back(Normalizer::replace(R"((?<!\s)\s++\z)", ""));
    } else {
        step["type"].refuse(unknown_part);
    }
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
    } else if (type == "WhitespaceSplit") {
        definition.pre_tokenizers.push_back(
            {.pattern = R"(\S+)", .cut = Pattern::Cut::matches_only});
    } else if (type == "BertPreTokenizer") {
        definition.pre_tokenizers.push_back(
            {.pattern = fmt::format(R"([{0}]|[^{0}\s]+)", bert_punctuation),
             .cut = Pattern::Cut::matches_only});
    } else if (type == "Split") {
        const Pattern::Cut cut = read_cut(step);
        definition.pre_tokenizers.push_back({.pattern = read_pattern(step["pattern"]), .cut = cut});
    } else {
        step["type"].refuse(unknown_part);
    }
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
    } else if (const JsonValue* pieces = take("WordPiece")) {
        decoder = {.strips_space = true, .continuation = (*pieces)["prefix"].text()};
    } else if (const JsonValue* marks = take("Metaspace")) {
        const PreTokenizer undone = read_metaspace(*marks);
        decoder = {.space = undone.space,
                   .strips_space = undone.prefix != PreTokenizer::Prefix::never};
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

void read_model_options(JsonValue model, TokenizerDefinition& definition) {
    // Older files do not name the kind.
    const std::string type = model["type"]                       ? model["type"].text()
                             : model["unk_id"]                   ? "Unigram"
                             : model["max_input_chars_per_word"] ? "WordPiece"
                                                                 : "BPE";
    if (type == "BPE") return read_bpe_options(model, definition);
    if (type == "WordPiece") {
        definition.kind = TokenizerDefinition::Kind::word_piece;
        definition.unknown_token = model["unk_token"].text();
        definition.continuation = model["continuing_subword_prefix"].text();
        definition.max_word_characters =
            model["max_input_chars_per_word"].integer(1, max_word_piece_characters);
        model["vocab"].members();
    } else if (type == "Unigram") {
        definition.kind = TokenizerDefinition::Kind::unigram;
        definition.unknown_id = read_token_id(model["unk_id"]);
        if (model["byte_fallback"].flag(false)) model["byte_fallback"].refuse(unknown_part);
        model["vocab"].items();
    } else {
        model["type"].refuse("coild implements BPE, WordPiece and Unigram");
    }
}

/// Unigram's vocabulary is a list of texts with their scores. The others map texts to ids.
void read_vocabulary_entry(std::string_view key, JsonValue entry, TokenizerDefinition& definition) {
    if (!key.empty()) return definition.vocabulary.add(key, read_token_id(entry));
    if (!entry.is_list()) return;
    const std::vector<JsonValue> pair = entry.items();
    if (pair.size() != 2) entry.refuse("it must be a token and its score");
    if (definition.scores.size() == max_vocabulary)
        entry.refuse(fmt::format("the limit is {} tokens", with_commas(max_vocabulary)));
    definition.vocabulary.add(pair[0].text(), static_cast<Token>(definition.scores.size()));
    definition.scores.push_back(pair[1].number(-1e30, 1e30));
}

}  // namespace

Token read_token_id(JsonValue id) {
    return static_cast<Token>(id.integer(0, max_vocabulary - 1));
}

JsonStream vocabulary_stream(std::vector<std::string_view> keys, Vocabulary& vocabulary) {
    return {std::move(keys), [&vocabulary](std::string_view text, JsonValue id) {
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
        JsonStream{{"model", "vocab"},
                   [&](std::string_view key, JsonValue entry) {
                       read_vocabulary_entry(key, entry, definition);
                   }},
        JsonStream{{"model", "merges"}, [&](std::string_view /*key*/, JsonValue merge) {
                       if (merge.is_text() && merge.text().starts_with("#version")) return;
                       definition.merges.push_back(read_merge(merge));
                   }}};
    const JsonFile file(text, name, model_file_limits, streams);

    read_model_options(file["model"], definition);
    for (const JsonValue& step : steps_of(file["normalizer"], "normalizers")) {
        read_normalizer(step, definition.normalizers);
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
