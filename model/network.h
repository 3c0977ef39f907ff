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
    std::string bias;
};

struct Layer {
    Norm attention_norm;
    Linear qkv;  ///< Its outputs are all queries, then all keys, then all values.
    float attention_scale = 1;
    Linear attention_out;
    Norm feed_forward_norm;
    Linear up;  ///< Followed by GELU in its tanh form.
    Linear down;
};

struct Network {
    Shape shape;
    Linear token_embedding;          ///< [vocabulary, width], described as the head that it can be.
    std::string position_embedding;  ///< [context, width]
    std::vector<Layer> layers;
    Norm final_norm;
    std::optional<Linear> output;  ///< Absent when the logits come from the token embedding.
};

}  // namespace coild::model
