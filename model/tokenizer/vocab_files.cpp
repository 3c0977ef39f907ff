#include <algorithm>
#include <map>
#include <set>

#include "model/io/error.h"
#include "model/io/text.h"
#include "model/tokenizer/definition.h"

namespace coild::model {
namespace {

std::vector<std::pair<std::string, std::string>> read_merges_txt(std::string_view text,
                                                                 const std::string& name) {
    std::vector<std::pair<std::string, std::string>> merges;
    for (std::size_t begin = 0, number = 1; begin < text.size(); ++number) {
        const std::size_t end = std::min(text.find('\n', begin), text.size());
        std::string_view line = text.substr(begin, end - begin);
        begin = end + 1;
        if (line.ends_with('\r')) line.remove_suffix(1);
        if (line.empty() || line.starts_with("#version")) continue;
        auto merge = split_merge(line);
        if (!merge) {
            fail("{}: line {} is \"{}\"; a merge must be two tokens with a space between.", name,
                 number, printable(line));
        }
        merges.push_back(std::move(*merge));
    }
    return merges;
}

std::vector<AddedToken> read_numbered_tokens(JsonValue config, JsonValue added) {
    // Padding the ids with zeros sorts them as numbers.
    std::map<std::string, AddedToken> by_id;
    if (const JsonValue decoder = config["added_tokens_decoder"]) {
        for (const auto& [id, token] : decoder.members()) {
            by_id[fmt::format("{:0>10}", id)] = read_added_token(token, false);
        }
    } else {
        for (const auto& [text, id] : added.members()) {
            by_id[fmt::format("{:0>10}", read_token_id(id))] = {.text = std::string(text),
                                                                .normalized = true};
        }
    }
    std::vector<AddedToken> tokens;
    tokens.reserve(by_id.size());
    for (auto& [id, token] : by_id) tokens.push_back(std::move(token));
    return tokens;
}

std::vector<AddedToken> read_special_tokens(JsonValue config, JsonValue map,
                                            const Vocabulary& vocabulary) {
    const auto setting = [&](const char* key) { return map[key] ? map[key] : config[key]; };

    std::vector<AddedToken> tokens;
    for (const char* key : special_token_keys) {
        if (setting(key)) tokens.push_back(read_added_token(setting(key), true));
    }
    if (const JsonValue more = setting("additional_special_tokens")) {
        for (const JsonValue& token : more.items()) tokens.push_back(read_added_token(token, true));
    }
    // GPT-2's own files name no special token, because this one is the default.
    if (const char* end = "<|endoftext|>"; vocabulary.find(end)) {
        tokens.push_back({.text = end, .special = true});
    }
    return tokens;
}

}  // namespace

TokenizerDefinition read_vocab_files(const std::string& origin, const ModelFiles& files) {
    const JsonFile config = parse_model_file(origin, files, "tokenizer_config.json");
    for (const char* key : {"add_bos_token", "add_eos_token"}) {
        if (config[key].flag(false)) config[key].refuse(not_implemented);
    }
    if (const JsonValue name = config["tokenizer_class"];
        name && name.text() != "GPT2Tokenizer" && name.text() != "GPT2TokenizerFast") {
        name.refuse("without a tokenizer.json, coild implements only GPT2Tokenizer");
    }
    const std::filesystem::path folder = origin;
    const JsonFile added = parse_model_file(origin, files, "added_tokens.json");
    const JsonFile map = parse_model_file(origin, files, "special_tokens_map.json");
    TokenizerDefinition definition{
        .source = (folder / "merges.txt").string(),
        .added_tokens = read_numbered_tokens(config.root(), added.root()),
        .pre_tokenizers = {byte_level_pre_tokenizer(config["add_prefix_space"].flag(false), true)},
        .byte_level = true};
    definition.merges = read_merges_txt(without_bom(files.at("merges.txt")), definition.source);
    const JsonFile vocab(files.at("vocab.json"), (folder / "vocab.json").string(),
                         model_file_limits,
                         std::array{vocabulary_stream({}, definition.vocabulary)});

    std::set<std::string> known;
    for (const AddedToken& token : definition.added_tokens) known.insert(token.text);
    for (AddedToken& token :
         read_special_tokens(config.root(), map.root(), definition.vocabulary)) {
        if (known.insert(token.text).second) definition.added_tokens.push_back(std::move(token));
    }
    return definition;
}

}  // namespace coild::model
