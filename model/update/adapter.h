// LoRA adapters: a folder as PEFT saves it, or a GGUF file as llama.cpp's converter writes it.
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

/// By the name of the matrix in the graph. If that is tied, only the output head is adapted.
using Adapter = std::map<std::string, LoraPair>;

/// Reads either kind. It refuses by name each option and tensor that would make PEFT or llama.cpp
/// compute something else.
Adapter read_adapter(const std::filesystem::path& path, const Graph& graph,
                     const Parameters& parameters);

}  // namespace coild::model
