// The readers of the two kinds of adapter file, and what they share.
#pragma once

#include "model/update/adapter.h"

namespace coild::model {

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
