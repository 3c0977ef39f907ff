// Mistral: Llama with a sliding window in every layer, or in none. Mistral Small 3.1 and later wrap
// it with a vision tower. llama.cpp's converter drops the window, which leaves a Llama.
#include <nlohmann/json.hpp>

#include "model/architectures/decoder.h"

namespace coild::model {
namespace {

Graph write_mistral(JsonValue config, const Checkpoint& checkpoint) {
    require_plain_model(config, {"MistralForCausalLM", "MistralModel"});
    DecoderConfig model(config, checkpoint, {.kv_heads = 8, .inner = 14336, .context = 131072});
    if (config["layer_types"]) config["layer_types"].refuse(not_implemented);
    for (Positions& layer : model.positions) layer.window = read_window(config, 4096);
    return write_decoder(model, checkpoint);
}

Graph write_mistral3(JsonValue config, const Checkpoint& checkpoint) {
    return write_mistral(text_config(config, "Mistral3ForConditionalGeneration", "mistral"),
                         checkpoint);
}

void complete_mistral3(nlohmann::json& config, const HasTensor& /*has_tensor*/) {
    config["model_type"] = "llama";
}

}  // namespace

extern const Architecture mistral{"mistral", write_mistral};
extern const Architecture mistral3{"mistral3",
                                   write_mistral3,
                                   {.architecture = "mistral3",
                                    .complete_config = complete_mistral3,
                                    .interleaves_rotary_rows = true}};

}  // namespace coild::model
