#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/checkpoint/model_files.h"
#include "model/graph/graph.h"
#include "model/loader/embedding_config.h"
#include "model/tokenizer/token.h"
#include "model/tokenizer/tokenizer.h"

namespace coild::model {

/// What config.json and generation_config.json say about generating.
struct GenerationConfig {
    std::optional<Token> start_token;
    std::vector<Token> end_tokens;
    std::optional<double> temperature;
    std::optional<std::int64_t> top_k;
    std::optional<double> top_p;
    std::optional<double> min_p;
    std::optional<double> repetition_penalty;
};

/// A model, opened and checked: every tensor that the graph names exists in the checkpoint
/// with the right shape, and every token of the tokenizer has a row in the embedding.
struct Model {
    std::string architecture;
    Graph graph;
    GenerationConfig generation;
    EmbeddingConfig embedding;
    Checkpoint checkpoint;
    Tokenizer tokenizer;
    std::string origin;  ///< The folder or file to name in errors.
    ModelFiles files;    ///< With the checkpoint, all that it takes to open the model again.
    std::vector<std::string> warnings;  ///< For the log: where coild departs from the files.
};

/// Opens a folder or a GGUF file. Throws std::runtime_error with a message for the user if it
/// cannot be served.
Model open_model(const std::filesystem::path& path);

/// Opens a model from files that have already been read. Of the tensors' data it reads only the
/// rotary divisors, and a tied output head that was saved twice, to compare the copies.
Model open_model(const std::string& origin, ModelFiles files, Checkpoint checkpoint);

}  // namespace coild::model
