#include "model/error.h"
#include "model/tokenizer/definition.h"

namespace coild::model {
namespace {

constexpr std::string_view not_implemented = "coild does not implement this part of a tokenizer";

void require_type(JsonValue component, std::string_view type) {
    const JsonValue actual = component["type"];
    if (!actual || actual.text() != type) {
        actual.refuse(fmt::format("coild implements only {} here", type));
    }
}

// A post-processor is harmless if it leaves the ids alone. ByteLevel changes only offsets.
void check_post_processor(JsonValue processor) {
    if (!processor) return;
    const std::string& type = processor["type"].text();
    if (type == "Sequence") {
        for (const JsonValue& step : processor["processors"].items()) check_post_processor(step);
    } else if (type == "TemplateProcessing") {
        const std::vector<JsonValue> pieces = processor["single"].items();
        if (pieces.size() != 1 || !pieces[0]["Sequence"]) {
            processor["single"].refuse("coild implements no TemplateProcessing that adds tokens");
        }
    } else if (type != "ByteLevel") {
        processor["type"].refuse(not_implemented);
    }
}

std::pair<std::string, std::string> read_merge(JsonValue merge) {
    if (merge.is_text()) {
        if (auto pair = split_merge(merge.text())) return std::move(*pair);
    } else if (const std::vector<JsonValue> pair = merge.items(); pair.size() == 2) {
        return {pair[0].text(), pair[1].text()};
    }
    merge.refuse("a merge must be two tokens");
}

void read_bpe_model(JsonValue model, TokenizerDefinition& definition) {
    if (model["type"]) require_type(model, "BPE");
    if (model["dropout"] && model["dropout"].number(0, 1) > 0) {
        model["dropout"].refuse(not_implemented);
    }
    for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
        if (model[key] && !model[key].text().empty()) model[key].refuse(not_implemented);
    }
    for (const char* key : {"byte_fallback", "ignore_merges"}) {
        if (model[key].flag(false)) model[key].refuse(not_implemented);
    }
    if (model["unk_token"]) definition.unknown_token = model["unk_token"].text();
    definition.fuse_unknown = model["fuse_unk"].flag(false);
    definition.vocabulary = read_vocabulary(model["vocab"]);

    const std::vector<JsonValue> merges = model["merges"].items();
    definition.merges.reserve(merges.size());
    for (const JsonValue& merge : merges) {
        if (merge.is_text() && merge.text().starts_with("#version")) continue;
        definition.merges.push_back(read_merge(merge));
    }
}

}  // namespace

std::vector<std::pair<std::string, Token>> read_vocabulary(JsonValue vocabulary) {
    const auto members = vocabulary.members();
    std::vector<std::pair<std::string, Token>> tokens;
    tokens.reserve(members.size());
    for (const auto& [spelling, id] : members) {
        tokens.emplace_back(spelling, static_cast<Token>(id.integer(0, max_vocabulary - 1)));
    }
    return tokens;
}

AddedToken read_added_token(JsonValue token, bool special) {
    if (token.is_text()) return {.text = token.text(), .normalized = !special};
    return {.text = token["content"].text(),
            .single_word = token["single_word"].flag(false),
            .lstrip = token["lstrip"].flag(false),
            .rstrip = token["rstrip"].flag(false),
            .normalized = token["normalized"].flag(!token["special"].flag(special))};
}

std::optional<std::pair<std::string, std::string>> split_merge(std::string_view line) {
    const std::size_t space = line.find(' ');
    if (space == std::string_view::npos || space != line.rfind(' ')) return std::nullopt;
    return std::pair<std::string, std::string>(line.substr(0, space), line.substr(space + 1));
}

// "truncation" and "padding" are left unread. They record how a training run shaped its batches,
// and `transformers` too turns them off unless a call asks for them.
TokenizerDefinition read_tokenizer_json(const std::filesystem::path& path) {
    const JsonFile file(path, tokenizer_file_limits);
    TokenizerDefinition definition{.source = path.string()};

    if (file["normalizer"]) file["normalizer"]["type"].refuse(not_implemented);
    require_type(file["pre_tokenizer"], "ByteLevel");
    definition.add_prefix_space = file["pre_tokenizer"]["add_prefix_space"].flag(true);
    definition.split_words = file["pre_tokenizer"]["use_regex"].flag(true);
    check_post_processor(file["post_processor"]);
    require_type(file["decoder"], "ByteLevel");
    read_bpe_model(file["model"], definition);

    if (const JsonValue added = file["added_tokens"]) {
        for (const JsonValue& token : added.items()) {
            definition.added_tokens.push_back(read_added_token(token, false));
        }
    }
    return definition;
}

}  // namespace coild::model
