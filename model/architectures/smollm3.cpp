// SmolLM3: Llama in which every fourth layer has no rotary positions.
#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

Graph write_smollm3(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"SmolLM3ForCausalLM", "SmolLM3Model"});
    DecoderConfig model(config, checkpoint,
                        {.layers = 36,
                         .width = 2048,
                         .heads = 16,
                         .kv_heads = 4,
                         .context = 32768,
                         .vocabulary = 128256,
                         .tied = true,
                         .rotary = {.default_theta = 2e6}});
    model.qkv_bias = model.attention_out_bias = config["attention_bias"].flag(false);
    model.feed_forward_bias = config["mlp_bias"].flag(false);

    // Despite its name, this list has 1 for the layers that do rotate.
    const JsonValue list = config["no_rope_layers"];
    const std::vector<JsonValue> rotates = list ? list.items() : std::vector<JsonValue>();
    if (list && rotates.size() < model.layers.size())
        list.refuse("it needs a number for each layer");
    const auto interval = read_length(config["no_rope_layer_interval"], 4, most::layers);
    for (std::size_t i = 0; i < model.layers.size(); i++) {
        if (list ? rotates[i].integer(0, 1) == 0 : (i + 1) % interval == 0)
            model.positions[i].rotary.reset();
    }
    return write_decoder(model, checkpoint);
}

constexpr GgufName smollm3_keys[]{{"attention.rope_pattern", "no_rope_layers"}};

}  // namespace

extern const Architecture smollm3{
    "smollm3",
    write_smollm3,
    {.architecture = "smollm3", .optional_keys = smollm3_keys, .interleaves_rotary_rows = true}};

}  // namespace coild::model
