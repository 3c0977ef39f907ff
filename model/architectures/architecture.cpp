#include "model/architectures/architecture.h"

#include <string>

#include "model/architectures/gpt2.h"
#include "model/architectures/llama.h"
#include "model/error.h"

namespace coild::model {
namespace {

std::string show_lengths(const std::vector<std::uint64_t>& shape) {
    std::string text;
    for (const auto length : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", length);
    return "[" + printable(text) + "]";
}

}  // namespace

const Architecture& find_architecture(JsonValue config) {
    const JsonValue model_type = config["model_type"];
    std::string known;
    for (const Architecture* architecture : {&gpt2, &llama, &qwen2, &qwen3}) {
        if (model_type && model_type.text() == architecture->model_type) return *architecture;
        known.append(known.empty() ? "" : ", ").append(architecture->model_type);
    }
    model_type.refuse("the architectures that coild serves are: " + known);
}

std::map<std::string, std::vector<std::uint64_t>> tensor_shapes(const Network& network) {
    const Shape& shape = network.shape;
    std::map<std::string, std::vector<std::uint64_t>> shapes;
    const auto linear = [&](const Linear& step) {
        shapes[step.weights] = {step.inputs_first ? step.inputs : step.outputs,
                                step.inputs_first ? step.outputs : step.inputs};
        shapes[step.bias] = {step.outputs};
    };
    const auto norm = [&](const Norm& step) {
        shapes[step.gain] = shapes[step.bias] = {shape.width};
    };

    linear(network.token_embedding);
    shapes[network.position_embedding] = {shape.context, shape.width};
    for (const Layer& layer : network.layers) {
        norm(layer.attention_norm);
        for (const Linear& part : layer.qkv) linear(part);
        shapes[layer.query_gain] = shapes[layer.key_gain] = {shape.head_width};
        linear(layer.attention_out);
        norm(layer.feed_forward_norm);
        if (layer.gate) linear(*layer.gate);
        linear(layer.up);
        linear(layer.down);
    }
    norm(network.final_norm);
    if (network.output) linear(*network.output);
    shapes.erase("");  // What the network does without.
    return shapes;
}

void check_tensors(const Network& network, const Checkpoint& checkpoint,
                   const std::string& origin) {
    for (const auto& [name, expected] : tensor_shapes(network)) {
        const std::vector<std::uint64_t> shape = checkpoint.info(name).shape;
        if (shape == expected) continue;
        fail(
            "{}: {} has the shape {} but config.json makes it {}. Check that they belong together.",
            origin, name, show_lengths(shape), show_lengths(expected));
    }
}

}  // namespace coild::model
