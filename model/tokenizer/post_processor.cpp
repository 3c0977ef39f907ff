// What tokenizer.json says to put around one text, and around two.
#include "model/io/error.h"
#include "model/tokenizer/definition.h"

namespace coild::model {
namespace {

// A template may name a list of ids many times, so a small file could ask for any number.
constexpr std::size_t max_template_tokens = 1024;

/// The tokens before, between and after the texts of a template.
std::vector<std::vector<Token>> read_template(JsonValue pieces, JsonValue special_tokens) {
    std::vector<std::vector<Token>> runs(1);
    std::size_t count = 0;
    for (const JsonValue& piece : pieces.items()) {
        if (piece["Sequence"]) {
            runs.emplace_back();
            continue;
        }
        const std::string& name = piece["SpecialToken"]["id"].text();
        for (const JsonValue& id : special_tokens[name.c_str()]["ids"].items()) {
            runs.back().push_back(read_token_id(id));
            if (++count > max_template_tokens)
                pieces.refuse(fmt::format("it may add {} tokens", max_template_tokens));
        }
    }
    return runs;
}

/// Decoders never take pairs, so a template for pairs that coild cannot use is ignored.
std::optional<PairTemplate> read_pair_template(JsonValue step) {
    if (!step["pair"]) return std::nullopt;
    std::string order;
    bool marks_second = false;
    for (const JsonValue& piece : step["pair"].items()) {
        if (const JsonValue text = piece["Sequence"]) {
            order += text["id"].text();
            marks_second = text["type_id"].equals(1);
        } else if (!step["special_tokens"][piece["SpecialToken"]["id"].text().c_str()]) {
            return std::nullopt;
        }
    }
    const auto runs = read_template(step["pair"], step["special_tokens"]);
    if (order != "AB" || runs.size() != 3) return std::nullopt;
    return PairTemplate{runs[0], runs[1], runs[2], marks_second};
}

Token read_named_id(JsonValue pair) {
    if (pair.items().size() != 2) pair.refuse("it must be a token and its id");
    return read_token_id(pair.items()[1]);
}

}  // namespace

void read_post_processor(JsonValue step, TokenizerDefinition& definition) {
    const std::string& type = step["type"].text();
    if (type == "ByteLevel") return;  // It changes only offsets.
    std::vector<std::vector<Token>> runs;
    if (type == "TemplateProcessing") {
        runs = read_template(step["single"], step["special_tokens"]);
        if (runs.size() != 2) step["single"].refuse("it must have the text once");
        definition.pair = read_pair_template(step);
    } else if (const bool bert = type == "BertProcessing"; bert || type == "RobertaProcessing") {
        const Token start = read_named_id(step["cls"]), end = read_named_id(step["sep"]);
        runs = {{start}, {end}};
        definition.pair = PairTemplate{{start}, std::vector(bert ? 1 : 2, end), {end}, bert};
    } else {
        step["type"].refuse(unknown_part);
    }
    definition.before_prompt.insert(definition.before_prompt.begin(), runs[0].begin(),
                                    runs[0].end());
    definition.after_prompt.insert(definition.after_prompt.end(), runs[1].begin(), runs[1].end());
}

}  // namespace coild::model
