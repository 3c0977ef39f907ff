// Llama, and the two Qwens that differ from it in their biases and in norms of queries and keys.
#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

Graph write_llama(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"LlamaForCausalLM", "LLaMAForCausalLM", "LlamaModel"});
    DecoderConfig model(config, checkpoint);
    model.qkv_bias = model.attention_out_bias = config["attention_bias"].flag(false);
    model.feed_forward_bias = config["mlp_bias"].flag(false);
    return write_decoder(model, checkpoint);
}

constexpr DecoderDefaults qwen_defaults(std::uint32_t head_width) {
    return {.kv_heads = 32,
            .head_width = head_width,
            .inner = 22016,
            .context = 32768,
            .vocabulary = 151936};
}

Graph write_qwen2(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"Qwen2ForCausalLM", "Qwen2Model"});
    DecoderConfig model(config, checkpoint, qwen_defaults(0));
    model.qkv_bias = true;
    return write_decoder(model, checkpoint);
}

Graph write_qwen3(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"Qwen3ForCausalLM", "Qwen3Model"});
    DecoderConfig model(config, checkpoint, qwen_defaults(128));
    model.qkv_bias = model.attention_out_bias = config["attention_bias"].flag(false);
    model.head_norms = true;
    return write_decoder(model, checkpoint);
}

}  // namespace

extern const Architecture llama{
    "llama", write_llama, {.architecture = "llama", .interleaves_rotary_rows = true}};
extern const Architecture qwen2{"qwen2", write_qwen2, {"qwen2"}};
extern const Architecture qwen3{"qwen3", write_qwen3, {"qwen3"}};

}  // namespace coild::model
