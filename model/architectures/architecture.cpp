#include "model/architectures/architecture.h"

#include <algorithm>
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

bool holds_copy(const Checkpoint& checkpoint, const Linear& embedding, const Linear& head) {
    const std::vector<std::uint64_t> shape{head.outputs, head.inputs};
    if (checkpoint.info(embedding.weights).shape != shape ||
        checkpoint.info(head.weights).shape != shape)
        return false;
    std::vector<float> ours, theirs;
    try {
        for (std::uint64_t row = 0; row < head.outputs; row += 64) {
            ours.resize(std::min<std::uint64_t>(64, head.outputs - row) * head.inputs);
            theirs.resize(ours.size());
            checkpoint.read(embedding.weights, row * head.inputs, ours);
            checkpoint.read(head.weights, row * head.inputs, theirs);
            if (ours != theirs) return false;
        }
    } catch (const std::runtime_error&) {
        return false;  // A quantised pack gives no values, and holds both only if they differ.
    }
    return true;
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

void choose_head(bool tied, const Checkpoint& checkpoint, Network& network) {
    Linear head = network.token_embedding;
    head.weights = "lm_head.weight";
    if (tied && !checkpoint.contains(head.weights)) return;
    if (tied && !checkpoint.contains(network.token_embedding.weights)) {
        // A file keeps tied tensors once, and some writers choose the head's name for them.
        network.token_embedding = head;
    } else if (!tied || !holds_copy(checkpoint, network.token_embedding, head)) {
        network.output = head;
    }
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
