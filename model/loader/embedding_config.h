#pragma once

#include <cstdint>
#include <string>

#include "model/checkpoint/model_files.h"
#include "model/tokenizer/tokenizer.h"

namespace coild::model {

/// How the final hidden states are pooled into an embedding.
struct EmbeddingConfig {
    std::string pooling = "last";  ///< Or "mean" or "cls".
    bool normalize = true;
    std::uint32_t context = 0;  ///< Unless 0, an encoder's default context.
};

/// Reads modules.json and the other files of sentence-transformers. Throws std::runtime_error for
/// what coild does not implement.
EmbeddingConfig read_embedding_config(const std::string& origin, const ModelFiles& files,
                                      const Tokenizer& tokenizer);

}  // namespace coild::model
