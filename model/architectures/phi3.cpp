// Phi-3 and Phi-4: Llama with one matrix for queries, keys and values, and one for the gate and up
// projections. Some have a sliding window, LongRoPE, or rotary positions in only a part of each
// head.
#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

Value phi3_attention(GraphBuilder& g, Value x, const Scope& layer, const DecoderConfig& model) {
    const std::uint32_t queries = model.heads * model.head_width;
    const std::uint32_t keys = model.kv_heads * model.head_width;
    const Value all = g.linear(x, layer / "self_attn.qkv_proj", queries + 2 * keys);
    const Value q = all.slice(0, queries), k = all.slice(queries, keys);
    const Value v = all.slice(queries + keys, keys);
    return attend_and_project(g, q, k, v, layer, model);
}

Value phi3_feed_forward(GraphBuilder& g, Value x, const Scope& layer, const DecoderConfig& model) {
    const Value both = g.linear(x, layer / "mlp.gate_up_proj", 2 * model.inner);
    const Value gate = g.silu(both.slice(0, model.inner));
    return g.linear(gate * both.slice(model.inner, model.inner), layer / "mlp.down_proj", x.width);
}

Graph write_phi3(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"Phi3ForCausalLM", "Phi3Model"},
                        {.mapped_class = "modeling_phi3.Phi3ForCausalLM"});
    DecoderConfig model(config, checkpoint,
                        {.width = 3072,
                         .inner = 8192,
                         .context = 4096,
                         .vocabulary = 32064,
                         .epsilon = 1e-5F,
                         .rotary = {.partial = true}});
    for (Positions& layer : model.positions) layer.window = read_window(config, 0);
    return write_decoder(model, checkpoint, phi3_attention, phi3_feed_forward);
}

constexpr GgufName phi3_keys[]{{"attention.sliding_window", "sliding_window"}};

constexpr GgufName phi3_tensors[]{{"blk.*.attn_qkv", "model.layers.*.self_attn.qkv_proj"},
                                  {"blk.*.ffn_up", "model.layers.*.mlp.gate_up_proj"}};

}  // namespace

extern const Architecture phi3{"phi3",
                               write_phi3,
                               {.architecture = "phi3",
                                .optional_keys = phi3_keys,
                                .tensors = phi3_tensors,
                                .has_partial_rotary = true}};

}  // namespace coild::model
