#include <algorithm>
#include <map>
#include <set>

#include "model/error.h"
#include "model/formats/file.h"
#include "model/tokenizer/definition.h"

namespace coild::model {
namespace {

std::vector<std::pair<std::string, std::string>> read_merges_txt(
    const std::filesystem::path& path) {
    const std::string text = read_text_file(path, tokenizer_file_limits.max_bytes);
    std::vector<std::pair<std::string, std::string>> merges;
    for (std::size_t begin = 0, number = 1; begin < text.size(); ++number) {
        const std::size_t end = std::min(text.find('\n', begin), text.size());
        std::string_view line = std::string_view(text).substr(begin, end - begin);
        begin = end + 1;
        if (line.ends_with('\r')) line.remove_suffix(1);
        if (line.empty() || line.starts_with("#version")) continue;
        auto merge = split_merge(line);
        if (!merge) {
            fail("{}: line {} is \"{}\"; a merge must be two tokens with a space between.",
                 path.string(), number, printable(line));
        }
        merges.push_back(std::move(*merge));
    }
    return merges;
}

std::vector<AddedToken> read_numbered_tokens(JsonValue config,
                                             const std::filesystem::path& folder) {
    // Padding the ids with zeros sorts them as numbers.
    std::map<std::string, AddedToken> by_id;
    if (const JsonValue decoder = config["added_tokens_decoder"]) {
        for (const auto& [id, token] : decoder.members()) {
            by_id[fmt::format("{:0>10}", id)] = read_added_token(token, false);
        }
    } else {
        const JsonFile added = JsonFile::if_present(folder / "added_tokens.json");
        for (const auto& [text, id] : read_vocabulary(added.root())) {
            by_id[fmt::format("{:0>10}", id)] = {.text = text, .normalized = true};
        }
    }
    std::vector<AddedToken> tokens;
    tokens.reserve(by_id.size());
    for (auto& [id, token] : by_id) tokens.push_back(std::move(token));
    return tokens;
}

std::vector<AddedToken> read_special_tokens(JsonValue config, const TokenizerDefinition& definition,
                                            const std::filesystem::path& folder) {
    const JsonFile map = JsonFile::if_present(folder / "special_tokens_map.json");
    const auto setting = [&](const char* key) { return map[key] ? map[key] : config[key]; };

    std::vector<AddedToken> tokens;
    for (const char* key : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token",
                            "cls_token", "mask_token"}) {
        if (setting(key)) tokens.push_back(read_added_token(setting(key), true));
    }
    if (const JsonValue more = setting("additional_special_tokens")) {
        for (const JsonValue& token : more.items()) tokens.push_back(read_added_token(token, true));
    }
    // GPT-2's own files name no special token, because this one is the default.
    for (const auto& [spelling, id] : definition.vocabulary) {
        if (spelling == "<|endoftext|>") tokens.push_back({.text = spelling});
    }
    return tokens;
}

}  // namespace

TokenizerDefinition read_vocab_files(const std::filesystem::path& folder) {
    const JsonFile config = JsonFile::if_present(folder / "tokenizer_config.json");
    for (const char* key : {"add_bos_token", "add_eos_token"}) {
        if (config[key].flag(false)) config[key].refuse("coild does not implement this option");
    }
    if (const JsonValue name = config["tokenizer_class"];
        name && name.text() != "GPT2Tokenizer" && name.text() != "GPT2TokenizerFast") {
        name.refuse("without a tokenizer.json, coild implements only GPT2Tokenizer");
    }
    TokenizerDefinition definition{
        .source = (folder / "merges.txt").string(),
        .vocabulary =
            read_vocabulary(JsonFile(folder / "vocab.json", tokenizer_file_limits).root()),
        .merges = read_merges_txt(folder / "merges.txt"),
        .added_tokens = read_numbered_tokens(config.root(), folder),
        .add_prefix_space = config["add_prefix_space"].flag(false)};

    std::set<std::string> known;
    for (const AddedToken& token : definition.added_tokens) known.insert(token.text);
    for (AddedToken& token : read_special_tokens(config.root(), definition, folder)) {
        if (known.insert(token.text).second) definition.added_tokens.push_back(std::move(token));
    }
    return definition;
}

}  // namespace coild::model
