// Writes GGUF files, right or wrong.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace coild::tests {

template <typename Number>
std::string bytes_of(Number number) {
    return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

struct GgufDraft {
    struct Tensor {
        std::vector<std::uint64_t> shape;  ///< Slowest first.
        std::uint32_t type = 0;
        std::string data;
    };

    static std::string sized(const std::string& text) { return bytes_of(text.size()) + text; }

    void set(const std::string& key, std::uint32_t number) {
        values[key] = bytes_of(4) + bytes_of(number);
    }
    void set(const std::string& key, float number) { values[key] = bytes_of(6) + bytes_of(number); }
    void set(const std::string& key, const std::string& text) {
        values[key] = bytes_of(8) + sized(text);
    }

    void set_texts(const std::string& key, const std::vector<std::string>& texts) {
        values[key] = bytes_of(9) + bytes_of(8) + bytes_of(texts.size());
        for (const std::string& text : texts) values[key] += sized(text);
    }

    void set_numbers(const std::string& key, const std::vector<float>& numbers) {
        values[key] = bytes_of(9) + bytes_of(6) + bytes_of(numbers.size());
        for (const float number : numbers) values[key] += bytes_of(number);
    }

    /// Adds an F32 tensor whose elements count up from zero.
    void add_counting(const std::string& name, const std::vector<std::uint64_t>& shape) {
        Tensor& tensor = tensors[name] = {shape};
        for (std::uint64_t i = 0; i < shape[0] * (shape.size() > 1 ? shape[1] : 1); ++i) {
            tensor.data += bytes_of(static_cast<float>(i));
        }
    }

    std::string bytes() const {
        std::string header =
            "GGUF" + bytes_of(3) + bytes_of(tensors.size()) + bytes_of(values.size());
        for (const auto& [key, value] : values) header += sized(key) + value;
        std::string data;
        for (const auto& [name, tensor] : tensors) {
            data.resize((data.size() + 31) / 32 * 32);
            header += sized(name) + bytes_of(static_cast<std::uint32_t>(tensor.shape.size()));
            for (std::size_t i = tensor.shape.size(); i-- > 0;) header += bytes_of(tensor.shape[i]);
            header += bytes_of(tensor.type) + bytes_of(data.size());
            data += tensor.data;
        }
        header.resize((header.size() + 31) / 32 * 32);
        return header + data;
    }

    std::map<std::string, std::string> values;  ///< Each starts with the number of its type.
    std::map<std::string, Tensor> tensors;
};

/// A model of one layer, two heads and six tokens, with a SentencePiece tokenizer.
inline GgufDraft gguf_draft(const std::string& architecture, std::uint32_t width = 8) {
    GgufDraft draft;
    const bool is_gpt2 = architecture == "gpt2";
    draft.set("general.architecture", architecture);
    draft.set(architecture + ".block_count", 1U);
    draft.set(architecture + ".context_length", 16U);
    draft.set(architecture + ".embedding_length", width);
    draft.set(architecture + ".feed_forward_length", 2U);
    draft.set(architecture + ".attention.head_count", 2U);
    draft.set(architecture +
                  (is_gpt2 ? ".attention.layer_norm_epsilon" : ".attention.layer_norm_rms_epsilon"),
              1e-5F);
    draft.set("tokenizer.ggml.model", "llama");
    draft.set_texts("tokenizer.ggml.tokens", {"<s>", "▁", "a", "▁a", "aa", "<0x0A>", "[PAD6]"});
    draft.set_numbers("tokenizer.ggml.token_type", {3, 1, 1, 1, 1, 6, 5});
    draft.set_numbers("tokenizer.ggml.scores", {0, 0, 0, -2, -1, 0, 0});
    draft.set("tokenizer.ggml.bos_token_id", 0U);

    const auto add = [&](const std::string& name, const std::vector<std::uint64_t>& shape) {
        draft.add_counting(name + ".weight", shape);
        if (is_gpt2) draft.add_counting(name + ".bias", {shape[0]});
    };
    draft.add_counting("token_embd.weight", {7, width});
    for (const char* name : {"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"})
        add(name, {width});
    add("blk.0.attn_output", {width, width});
    add("blk.0.ffn_up", {2, width});
    add("blk.0.ffn_down", {width, 2});
    if (is_gpt2) {
        draft.add_counting("position_embd.weight", {16, width});
        add("blk.0.attn_qkv", {std::uint64_t{3} * width, width});
        return draft;
    }
    add("blk.0.ffn_gate", {2, width});
    for (const std::string name : {"blk.0.attn_q", "blk.0.attn_k", "blk.0.attn_v"}) {
        add(name, {width, width});
        if (architecture == "qwen2") draft.add_counting(name + ".bias", {width});
    }
    return draft;
}

}  // namespace coild::tests
