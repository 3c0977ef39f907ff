// The files of a Hugging Face folder, made from a GGUF file's header.
#pragma once

#include "model/architectures/architecture.h"
#include "model/checkpoint/model_files.h"
#include "model/gguf/gguf_file.h"

namespace coild::model {

/// LongRoPE's lists, which a file has as tensors and a config as these keys.
inline constexpr GgufName longrope_tensors[]{{"rope_factors_long.weight", "long_factor"},
                                             {"rope_factors_short.weight", "short_factor"}};

/// The number of multi-token prediction layers at the end of the model. coild leaves them out.
inline constexpr std::string_view draft_layers_key = "nextn_predict_layers";

/// Throws if the file is of a family that coild does not serve.
const Architecture& find_gguf_architecture(const GgufMetadata& metadata);

/// Adds config.json.
void add_gguf_config(const GgufHeader& header, ModelFiles& files);

/// Adds tokenizer.json, tokenizer_config.json and generation_config.json.
void add_gguf_tokenizer(const GgufMetadata& metadata, ModelFiles& files);

}  // namespace coild::model
