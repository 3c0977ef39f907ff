#include "model/loader/embedding_config.h"

#include "model/architectures/options.h"
#include "model/io/json_file.h"

namespace coild::model {
namespace {

/// Newer files name the mode, and older ones have a flag for each.
std::string read_pooling(JsonValue config) {
    if (!config["include_prompt"].flag(true)) config["include_prompt"].refuse(not_implemented);
    const std::map<std::string_view, std::string> modes{{"cls", "cls"},
                                                        {"cls_token", "cls"},
                                                        {"mean", "mean"},
                                                        {"mean_tokens", "mean"},
                                                        {"lasttoken", "last"}};
    constexpr std::string_view prefix = "pooling_mode_";
    std::string pooling;
    for (const auto& [key, value] : config.members()) {
        const bool is_flag = key.starts_with(prefix);
        if (is_flag ? !value.flag(false) : key != "pooling_mode") continue;
        const auto mode = modes.find(is_flag ? std::string_view(key).substr(prefix.size())
                                             : std::string_view(value.text()));
        if (mode == modes.end() || !pooling.empty())
            value.refuse("coild implements one of cls, mean and lasttoken");
        pooling = mode->second;
    }
    if (pooling.empty()) config["pooling_mode"].refuse("it must say how to pool");
    return pooling;
}

}  // namespace

EmbeddingConfig read_embedding_config(const std::string& origin, const ModelFiles& files,
                                      const Tokenizer& tokenizer) {
    const auto parse = [&](const char* name) { return parse_model_file(origin, files, name); };
    EmbeddingConfig config{.normalize = false};
    const JsonFile modules = parse("modules.json");
    for (const JsonValue& module : modules.root().items()) {
        const std::string& type = module["type"].text();
        if (type.ends_with(".Normalize"))
            config.normalize = true;
        else if (!type.ends_with(".Transformer") && !type.ends_with(".Pooling"))
            module["type"].refuse("coild implements Transformer, Pooling and Normalize");
    }
    const JsonFile pooling = parse("1_Pooling/config.json"),
                   text = parse("sentence_bert_config.json");
    config.pooling = read_pooling(pooling.root());
    config.context = read_length(text["max_seq_length"], 0, most::context);
    if (text["do_lower_case"].flag(false) && tokenizer.encode("A") != tokenizer.encode("a"))
        text["do_lower_case"].refuse("coild leaves that to tokenizer.json, which does not do it");
    return config;
}

}  // namespace coild::model
