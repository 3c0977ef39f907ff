#include "model/graph/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace coild::model {
namespace {

struct Describer {
    template <typename T>
    static std::pair<std::string_view, std::string> set(std::string_view name, const T& value) {
        return {name, fmt::to_string(value)};
    }

    Description operator()(const op::Embed& embed) const {
        return {"embed",
                {set("vocabulary", embed.table.outputs), set("positions", !embed.positions.empty()),
                 set("first_position", embed.first_position), set("types", embed.type_count)},
                {embed.table.weights, embed.positions, embed.types}};
    }
    Description operator()(const op::Norm& norm) const {
        return {norm.centred ? "layer_norm" : "rms_norm",
                {set("size", norm.size), set("epsilon", norm.epsilon),
                 set("gain_offset", norm.gain_offset)},
                {norm.gain, norm.bias}};
    }
    Description operator()(const op::Linear& linear) const {
        return {"linear", {set("bias", !linear.bias.empty())}, {linear.weights, linear.bias}};
    }
    Description operator()(const op::Activation& activation) const {
        constexpr const char* names[]{"silu", "gelu_tanh", "gelu_erf", "tanh", "sigmoid"};
        return {names[activation.kind]};
    }
    Description operator()(const op::Add& /*add*/) const { return {"add"}; }
    Description operator()(const op::Multiply& /*multiply*/) const { return {"multiply"}; }
    Description operator()(const op::Scale& scale) const {
        return {"scale", {set("factor", scale.factor)}};
    }
    Description operator()(const op::LearnedScale& scale) const {
        return {"learned_scale", {}, {scale.factor}};
    }
    Description operator()(const op::SoftCap& soft) const {
        return {"soft_cap", {set("cap", soft.cap)}};
    }
    Description operator()(const op::Slice& slice) const {
        return {"slice", {set("first", slice.first), set("run", slice.run)}};
    }
    Description operator()(const op::Rotate& rotate) const {
        return {"rotate",
                {set("head_width", rotate.head_width()),
                 set("frequencies", fmt::join(rotate.frequencies, ",")),
                 set("magnitude", rotate.magnitude),
                 set("short_frequencies", fmt::join(rotate.short_frequencies, ",")),
                 set("short_context", rotate.short_context)}};
    }
    Description operator()(const op::Attend& attend) const {
        return {"attend",
                {set("heads", attend.heads), set("kv_heads", attend.kv_heads),
                 set("scale", attend.scale), set("window", attend.window),
                 set("sinks", !attend.sinks.empty()), set("bidirectional", !attend.causal)},
                {attend.sinks}};
    }
    Description operator()(const op::Convolve& filter) const {
        return {"convolve", {set("taps", filter.taps), set("silu", filter.silu)}, {filter.weights}};
    }
    Description operator()(const op::DeltaRule& rule) const {
        return {"delta_rule",
                {set("key_heads", rule.key_heads), set("value_heads", rule.value_heads),
                 set("converted", rule.converted)},
                {rule.rates, rule.biases}};
    }
    Description operator()(const op::Route& route) const {
        return {"route", {set("chosen", route.chosen)}, {route.scales}};
    }
    Description operator()(const op::Experts& experts) const {
        return {"experts",
                {set("inner", experts.down.inputs), set("bias", !experts.down.bias.empty()),
                 set("limit", experts.limit), set("gelu", experts.gelu)},
                {experts.gate_up.weights, experts.gate_up.bias, experts.down.weights,
                 experts.down.bias}};
    }
};

bool is_off(std::string_view name, std::string_view value) {
    if (name == "magnitude") return value == "1";
    return value.empty() || value == "false" || (value == "0" && name != "first");
}

/// A long list keeps its first two members and its last.
std::string abridged(const std::string& list) {
    const std::size_t second_end = list.find(',', list.find(',') + 1), last = list.rfind(',');
    if (second_end == std::string::npos || second_end == last) return list;
    return list.substr(0, second_end) + ",..." + list.substr(last);
}

}  // namespace

Description describe(const Node& node) {
    Description description = std::visit(Describer(), node.operation);
    std::erase(description.tensors, "");
    return description;
}

std::string graph_text(const Graph& graph) {
    std::string text;
    for (NodeId id = 0; id < graph.nodes.size(); id++) {
        const Node& node = graph.nodes[id];
        const Description description = describe(node);
        text += fmt::format("%{}[{}] = {}({}{})", id, node.width, description.operation,
                            node.inputs.empty() ? "" : "%", fmt::join(node.inputs, ", %"));
        for (const auto& [name, value] : description.settings)
            if (!is_off(name, value)) text += fmt::format(" {}={}", name, abridged(value));
        for (const std::string& tensor : description.tensors) text += " " + tensor;
        text += '\n';
    }
    text += fmt::format("hidden = %{}\n", graph.hidden);
    return graph.is_encoder() ? text : text + fmt::format("logits = %{}\n", graph.logits);
}

}  // namespace coild::model
