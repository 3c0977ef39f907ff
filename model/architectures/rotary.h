#pragma once

#include <cstdint>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/operations.h"
#include "model/io/json_file.h"

namespace coild::model {

/// A GGUF file keeps Llama 3's scaling in this tensor, as a divisor for each rotary frequency. Its
/// values go into the graph itself, so Graph::tensor_shapes() leaves it out.
inline constexpr const char* rotary_divisors = "rope_freqs.weight";

/// Where a family's config.json keeps the settings.
struct RotaryKeys {
    /// The member of `rope_parameters`, in a family whose kinds of layer each have their own.
    const char* layer_type = nullptr;
    const char* theta = "rope_theta";
    double default_theta = 10000;
    bool scaled = true;        ///< Whether `rope_scaling` and `rotary_divisors` apply.
    bool partial = false;      ///< Whether the family follows `partial_rotary_factor`.
    double default_share = 1;  ///< The `partial_rotary_factor` if the config has none.
    /// Whether `mrope_section` is allowed. For text, M-RoPE equals plain RoPE.
    bool has_axes = false;
    /// Unless 0, a config with no RoPE settings gets the type `proportional`, which rotates this
    /// fraction of each head.
    double default_proportion = 0;
};

/// Other kinds of scaling than linear, proportional, Llama 3's, YaRN and LongRoPE are refused by
/// name.
op::Rotate read_rotary(JsonValue config, const RotaryKeys& keys, const Checkpoint& checkpoint,
                       std::uint32_t head_width, std::uint32_t context);

}  // namespace coild::model
