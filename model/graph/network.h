// What a model computes, in words that do not depend on its architecture's or its file's names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace coild::model {

struct Shape {
    std::uint32_t layers = 0;
    std::uint32_t width = 0;  ///< The length of a row between layers.
    std::uint32_t heads = 0;
    std::uint32_t kv_heads = 0;
    std::uint32_t head_width = 0;
    std::uint32_t inner = 0;  ///< The length of a row inside the feed-forward half.
    std::uint32_t context = 0;
    std::uint32_t vocabulary = 0;  ///< Rows of the embedding; the tokenizer may have fewer tokens.
    float norm_epsilon = 0;
    bool rms_norm = false;  ///< Norms divide by the root mean square, and subtract no mean.
};

/// out = in * weights + bias. Strings are tensor names in the checkpoint.
struct Linear {
    std::string weights;
    std::string bias;  ///< Empty when there is none.
    std::uint32_t inputs = 0;
    std::uint32_t outputs = 0;
    bool inputs_first = false;  ///< Stored as [inputs, outputs] rather than [outputs, inputs].
};

struct Norm {
    std::string gain;
    std::string bias;  ///< Empty when there is none.
};

struct Layer {
    Norm attention_norm;
    std::vector<Linear> qkv;  ///< Joined, their outputs are the queries, the keys and the values.
    std::string query_gain;   ///< If set, each head's query gets an RMS norm, and so does its key.
    std::string key_gain;
    float attention_scale = 1;
    Linear attention_out;
    Norm feed_forward_norm;
    std::optional<Linear> gate;
    Linear up;  ///< Multiplied by the SiLU of the gate, or else followed by GELU in its tanh form.
    Linear down;
};

struct Network {
    Shape shape;
    Linear token_embedding;          ///< [vocabulary, width], described as the head that it can be.
    std::string position_embedding;  ///< [context, width], or empty.
    /// If not empty, elements i and i + head_width / 2 of every query and key are turned together
    /// by this many radians for each position.
    std::vector<float> rotary_frequencies;
    std::vector<Layer> layers;
    Norm final_norm;
    std::optional<Linear> output;  ///< Absent when the logits come from the token embedding.
};

}  // namespace coild::model
