// The models and options that the kernels are tested on. Each is a compilation of its own, so there
// are few, and each differs from the others in as many ways as it can.
#pragma once

#include <cstdint>
#include <string>

#include "model/loader/model.h"
#include "pipe/api/engine_options.h"
#include "tests/fixtures/tiny_model.h"

namespace coild::tests {

struct Setup {
    TinyModel model;
    std::uint32_t tokens = tiny_tokenizer_size;  ///< The tokenizer is padded to this many.
    pipe::EngineOptions options;
    std::function<void(model::Model&)> change = [](model::Model& /*model*/) {};
};

/// The setup for a family of kernels ("cpu" or "gpu") and a weight format. With "experts-" in
/// front of the format, the model is a mixture of experts, and with "windows-" its layers have
/// sliding windows. "mixed" is a model that comes in all the quantised formats that GGUF files
/// have, with a KV cache of bytes. "sinks" is a gpt-oss, and "hybrid" a Qwen3.5.
Setup setup_for(const std::string& kernels, const std::string& weights);

/// The model's folder is gone on return; the model holds its weights' file open.
model::Model make_model(const Setup& setup);

}  // namespace coild::tests

/// Each of these runs the rest of a test once for each value.
#define EACH_FAMILY GENERATE(as<std::string>{}, "cpu", "gpu")
#define EACH_FORMAT GENERATE(as<std::string>{}, "f32", "f16", "bf16", "q8", "q4")
