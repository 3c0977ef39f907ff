// The readers of the two kinds of adapter file, and what they share.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/update/parameters.h"

namespace coild::model {

inline constexpr const char* adapter_config_file = "adapter_config.json";
inline constexpr const char* adapter_weights_file = "adapter_model.safetensors";
inline constexpr std::int64_t max_adapter_rank = 4096;

/// What an adapter adds to one product of an input x: scale * b * (a * x).
struct LoraPair {
    std::size_t rank = 0;
    float scale = 0;
    std::vector<float> a;  ///< [rank, inputs]
    std::vector<float> b;  ///< [outputs, rank]
};

/// Keyed by the matrix's name in the graph. For a tied embedding, the pair applies only to its use
/// as the output head.
using Adapter = std::map<std::string, LoraPair>;

Adapter read_peft_adapter(const std::filesystem::path& folder, const Parameters& parameters);
Adapter read_gguf_adapter(const std::filesystem::path& path, const Graph& graph,
                          const Parameters& parameters);

/// Where a file has the two matrices for one module.
struct StoredPair {
    struct Matrix {
        Checkpoint file;
        std::string name;
    };

    std::string origin;
    std::string module;  ///< As `transformers` names it.
    std::size_t rank;
    float scale;
    Matrix a, b;
};

/// Checks the pair against the model, and reads it.
void add_lora_pair(const StoredPair& stored, const Parameters& parameters, Adapter& adapter);

}  // namespace coild::model
