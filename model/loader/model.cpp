#include "model/loader/model.h"

#include <algorithm>
#include <limits>

#include "model/architectures/architecture.h"
#include "model/gguf/gguf_model.h"
#include "model/io/error.h"
#include "model/io/json_file.h"

namespace coild::model {
namespace {

std::vector<Token> read_boundary_tokens(JsonValue ids, const Architecture& architecture,
                                        const Model& model) {
    const std::int64_t vocabulary = model.graph.vocabulary();
    std::vector<Token> tokens;
    if (ids) {
        for (const JsonValue& id : ids.is_list() ? ids.items() : std::vector{ids}) {
            const std::int64_t value = id.integer(0, max_vocabulary - 1);
            if (value < vocabulary) {
                tokens.push_back(static_cast<Token>(value));
            } else if (value != architecture.default_boundary_id) {
                id.refuse(fmt::format("the model has only {} tokens", with_commas(vocabulary)));
            }
        }
    }
    if (tokens.empty()) {
        tokens = model.tokenizer.encode(architecture.default_boundary_text);
        if (tokens.size() != 1) tokens.clear();
    }
    return tokens;
}

GenerationConfig read_generation(JsonValue config, JsonValue generation,
                                 const Architecture& architecture, const Model& model) {
    const auto tokens = [&](const char* key) {
        const JsonValue own = config[key] ? config[key] : config["text_config"][key];
        return read_boundary_tokens(generation[key] ? generation[key] : own, architecture, model);
    };
    const auto number = [&](const char* key, double min, double max) -> std::optional<double> {
        if (!generation[key]) return std::nullopt;
        return generation[key].number(min, max);
    };
    GenerationConfig result{.end_tokens = tokens("eos_token_id"),
                            .temperature = number("temperature", 0, 1e6),
                            .top_p = number("top_p", 0, 1),
                            .min_p = number("min_p", 0, 1),
                            .repetition_penalty = number("repetition_penalty", 1e-6, 1e6)};
    if (const auto end = model.tokenizer.encode(architecture.turn_end);
        end.size() == 1 && std::ranges::count(result.end_tokens, end[0]) == 0)
        result.end_tokens.push_back(end[0]);
    if (const auto start = tokens("bos_token_id"); !start.empty()) result.start_token = start[0];
    if (const JsonValue top_k = generation["top_k"]) {
        result.top_k = top_k.integer(0, std::numeric_limits<std::int32_t>::max());
    }
    if (!generation["do_sample"].flag(true)) result.temperature = 0;
    return result;
}

// These are only defaults for choosing tokens, so the model is still worth serving without them.
void warn_of_unused_settings(JsonValue generation, std::vector<std::string>& warnings) {
    // Each is off when it is left out, empty or this number.
    constexpr std::pair<const char*, double> settings[]{
        {"bad_words_ids", -1}, {"begin_suppress_tokens", -1}, {"epsilon_cutoff", 0},
        {"eta_cutoff", 0},     {"forced_bos_token_id", -1},   {"forced_eos_token_id", -1},
        {"min_length", 0},     {"min_new_tokens", 0},         {"no_repeat_ngram_size", 0},
        {"num_beams", 1},      {"penalty_alpha", 0},          {"sequence_bias", -1},
        {"stop_strings", -1},  {"suppress_tokens", -1},       {"typical_p", 1}};
    std::string names;
    for (const auto& [key, off] : settings) {
        if (generation[key].is_off() || generation[key].equals(off)) continue;
        names.append(names.empty() ? "" : ", ").append(key);
    }
    if (names.empty()) return;
    warnings.push_back(
        fmt::format("generation_config.json sets {}, which coild does not follow.", names));
}

void warn_of_mixed_experts(Model& model) {
    for (const op::Linear& matrix : model.graph.matrices()) {
        if (matrix.experts == 0 || model.checkpoint.info(matrix.weights).format->panels) continue;
        model.warnings.push_back(fmt::format(
            "{} comes as two halves of different types, so it is rounded again: to q8, unless "
            "--weights says otherwise.",
            matrix.weights));
    }
}

void warn_of_longrope(Model& model) {
    const std::vector<op::Rotate> rotations = model.graph.all<op::Rotate>();
    if (rotations.empty() || rotations[0].short_context == 0) return;
    model.warnings.push_back(
        fmt::format("The model has LongRoPE. All requests get its factors for long texts, unless "
                    "--context is at most {}.",
                    rotations[0].short_context));
}

JsonFile parse_config(const std::string& origin, const ModelFiles& files) {
    if (!files.contains("config.json")) {
        fail("{} has no config.json. A model's folder holds that, the weights and the tokenizer.",
             origin);
    }
    return parse_model_file(origin, files, "config.json");
}

/// Embedding settings that coild does not implement are an error for an encoder. For a decoder they
/// are only a warning, since it can still generate text.
void choose_embedding(Model& model) {
    if (model.graph.result == Graph::Result::score) {
        if (!model.tokenizer.takes_pairs())
            fail("{}: the tokenizer does not say how to join a pair of texts.", model.origin);
    } else if (model.files.contains("modules.json")) {
        try {
            model.embedding = read_embedding_config(model.origin, model.files, model.tokenizer);
            if (!model.graph.is_encoder() &&
                (model.embedding.pooling != "last" || !model.embedding.normalize))
                model.warnings.emplace_back(
                    "Embeddings follow modules.json, and are not the last state at length 1.");
        } catch (const std::runtime_error& error) {
            if (model.graph.is_encoder()) throw;
            model.warnings.push_back(
                fmt::format("Embeddings differ from the model's own. {}", error.what()));
        }
    } else if (model.graph.is_encoder()) {
        model.embedding.pooling = "mean";
        model.warnings.emplace_back(
            "The model has no modules.json, so its embeddings are means of length 1.");
    }
}

}  // namespace

Model open_model(const std::filesystem::path& path) {
    if (is_regular_file(path)) {
        GgufModel gguf = open_gguf(path);
        return open_model(path.string(), std::move(gguf.files), std::move(gguf.checkpoint));
    }
    ModelFiles files = read_model_files(path);
    // A model of another family is refused as that, and not for the format of its weights.
    find_architecture(parse_config(path.string(), files).root());
    return open_model(path.string(), std::move(files), Checkpoint(path));
}

Model open_model(const std::string& origin, ModelFiles files, Checkpoint checkpoint) {
    const JsonFile config = parse_config(origin, files);
    const Architecture& architecture = find_architecture(config.root());
    Graph graph = architecture.write_graph(config.root(), checkpoint);
    check_tensors(graph, checkpoint, origin);

    Tokenizer tokenizer(origin, files, architecture.image_token);
    Model model{.architecture = std::string(architecture.model_type),
                .graph = std::move(graph),
                .checkpoint = std::move(checkpoint),
                .tokenizer = std::move(tokenizer),
                .origin = origin,
                .files = std::move(files)};
    if (model.tokenizer.size() > model.graph.vocabulary()) {
        config["vocab_size"].refuse(
            fmt::format("the tokenizer has {} tokens, and each needs a row in the embedding",
                        with_commas(model.tokenizer.size())));
    }
    const JsonFile generation = parse_model_file(origin, model.files, "generation_config.json");
    model.generation = read_generation(config.root(), generation.root(), architecture, model);
    choose_embedding(model);
    warn_of_unused_settings(generation.root(), model.warnings);
    warn_of_mixed_experts(model);
    warn_of_longrope(model);
    if (config["vision_config"])
        model.warnings.emplace_back(
            "The model also has a vision tower. Only its text model is served.");
    return model;
}

}  // namespace coild::model
