#include "model/architectures/architecture.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>

#include "model/architectures/gpt2.h"
#include "model/architectures/llama.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

std::string show_lengths(const std::vector<std::uint64_t>& shape) {
    return "[" + printable(fmt::format("{}", fmt::join(shape, ", "))) + "]";
}

bool holds_copy(const Checkpoint& checkpoint, const Linear& embedding, const Linear& head) {
    if (checkpoint.info(head.weights).shape !=
        std::vector<std::uint64_t>{head.outputs, head.inputs})
        return false;
    try {
        return are_copies(checkpoint, embedding.weights, head.weights);
    } catch (const std::runtime_error&) {
        return false;  // A quantised pack gives no values, and holds both only if they differ.
    }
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

bool are_copies(const Checkpoint& checkpoint, const std::string& a, const std::string& b) {
    const std::vector<std::uint64_t> shape = checkpoint.info(a).shape;
    if (checkpoint.info(b).shape != shape) return false;
    const std::uint64_t count =
        std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies());
    std::vector<float> ours, theirs;
    for (std::uint64_t first = 0; first < count && ours == theirs; first += ours.size()) {
        ours.resize(std::min(64 * shape.back(), count - first));  // A pack decodes 64 rows at once.
        theirs.resize(ours.size());
        checkpoint.read(a, first, ours);
        checkpoint.read(b, first, theirs);
    }
    return ours == theirs;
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
