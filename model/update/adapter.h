// LoRA adapters: a folder as PEFT saves it, or a GGUF file as llama.cpp's converter writes it.
#pragma once

#include "model/update/adapter_files.h"

namespace coild::model {

/// Reads either kind. It refuses by name each option and tensor that would make PEFT or llama.cpp
/// compute something else.
Adapter read_adapter(const std::filesystem::path& path, const Graph& graph,
                     const Parameters& parameters);

}  // namespace coild::model
