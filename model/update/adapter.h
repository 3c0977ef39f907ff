// LoRA adapters as PEFT saves them: adapter_config.json and adapter_model.safetensors.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "model/update/low_rank_delta.h"
#include "model/update/parameters.h"

namespace coild::model {

inline constexpr const char* adapter_config_file = "adapter_config.json";
inline constexpr const char* adapter_weights_file = "adapter_model.safetensors";

/// Returns the deltas under their parameters' names. Refuses by name each option and tensor that
/// would make PEFT compute something else.
std::map<std::string, LowRankDelta> read_adapter(const std::filesystem::path& folder,
                                                 const Parameters& parameters);

}  // namespace coild::model
