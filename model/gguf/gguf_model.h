// A GGUF file, presented as the Hugging Face folder that it was converted from.
#pragma once

#include <filesystem>

#include "model/checkpoint/checkpoint.h"
#include "model/checkpoint/model_files.h"

namespace coild::model {

struct GgufModel {
    ModelFiles files;       ///< Made from the metadata.
    Checkpoint checkpoint;  ///< Under the names of `transformers`, and with its order of rows.
};

/// Whether `path` is a file that can be read and that starts as a GGUF file does.
bool is_gguf(const std::filesystem::path& path);

/// Refuses by name any metadata, tensor or type that coild does not implement.
GgufModel open_gguf(const std::filesystem::path& path);

}  // namespace coild::model
