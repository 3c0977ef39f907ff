#include "model/graph/builder.h"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace coild::model {
namespace {

void require_rule(bool holds, std::string_view rule) {
    if (!holds) throw std::logic_error(fmt::format("A graph breaks the rule that {}.", rule));
}

bool holds_copy(const Checkpoint& checkpoint, const std::string& embedding,
                const op::Linear& head) {
    if (checkpoint.info(head.weights).shape !=
        std::vector<std::uint64_t>{head.outputs, head.inputs})
        return false;
    try {
        return are_copies(checkpoint, embedding, head.weights);
    } catch (const std::runtime_error&) {
        // A quantised pack cannot be read as floats. It holds both tensors only if they differ.
        return false;
    }
}

}  // namespace

Scope Scope::operator/(std::string_view child) const {
    return {fmt::format("{}{}{}", name, name.empty() ? "" : ".", child), layer};
}

std::vector<Scope> Scope::layers(std::uint32_t count) const {
    std::vector<Scope> scopes;
    for (std::uint32_t i = 0; i < count; i++)
        scopes.push_back({(*this / std::to_string(i)).name, i});
    return scopes;
}

Value Value::operator+(Value other) const {
    require_rule(width == other.width, "the rows of a sum are equally long");
    return builder->add(op::Add{}, {node, other.node}, width);
}

Value Value::operator*(Value other) const {
    require_rule(width == other.width || other.width == 1,
                 "the rows of a product are equally long");
    return builder->add(op::Multiply{}, {node, other.node}, width);
}

Value Value::operator*(float factor) const {
    return factor == 1 ? *this : builder->add(op::Scale{factor}, {node}, width);
}

Value Value::slice(std::uint32_t first, std::uint32_t count) const {
    require_rule(count != 0 && first + count <= width, "a slice lies within its row");
    return builder->add(op::Slice{first}, {node}, count);
}

Value Value::alternate_runs(std::uint32_t which, std::uint32_t run) const {
    require_rule(which < 2 && run != 0 && width % (2 * run) == 0, "a row is whole pairs of runs");
    return builder->add(op::Slice{which * run, run}, {node}, width / 2);
}

GraphBuilder::GraphBuilder(Checkpoint checkpoint, std::uint32_t context)
    : checkpoint_(std::move(checkpoint)), graph_{.context = context} {}

Value GraphBuilder::embed(const Scope& table, std::uint32_t vocabulary, std::uint32_t width,
                          const std::optional<Scope>& positions) {
    return embed({{table.weight(), "", width, vocabulary}, positions ? positions->weight() : ""});
}

Value GraphBuilder::embed(const op::Embed& tables) {
    require_rule(graph_.nodes.empty() || (tables.positions.empty() && tables.types.empty() &&
                                          tables.table.outputs == graph_.vocabulary()),
                 "a second embedding has only a table, with a row for each token");
    return add(tables, {}, tables.table.inputs);
}

Value GraphBuilder::layer_norm(Value x, const Scope& scope, float epsilon) {
    enter(scope);
    return add(op::Norm{scope.weight(), scope.bias(), x.width, epsilon, true}, {x.node}, x.width);
}

Value GraphBuilder::rms_norm(Value x, const Scope& scope, float epsilon, std::uint32_t size,
                             float gain_offset) {
    enter(scope);
    const Value normed = normalize(x, epsilon, size, scope.weight());
    std::get<op::Norm>(graph_.nodes.back().operation).gain_offset = gain_offset;
    return normed;
}

Value GraphBuilder::normalize(Value x, float epsilon, std::uint32_t size, const std::string& gain) {
    if (size == 0) size = x.width;
    require_rule(x.width % size == 0, "a norm's size divides its row");
    // A missing gain counts as zeros, so an offset of 1 makes the gain 1.
    return add(op::Norm{gain, "", size, epsilon, false, gain.empty() ? 1.0F : 0.0F}, {x.node},
               x.width);
}

Value GraphBuilder::linear(Value x, const Scope& scope, std::uint32_t outputs,
                           LinearOptions options) {
    enter(scope);
    const std::string weights = scope.weight();
    const bool transposed = checkpoint_.contains(weights) && checkpoint_.info(weights).transposed;
    return add(op::Linear{weights, options.bias ? scope.bias() : "", x.width, outputs,
                          options.inputs_first != transposed, options.precise},
               {x.node}, outputs);
}

Value GraphBuilder::silu(Value x) {
    return activate(x, op::Activation::silu);
}

Value GraphBuilder::gelu_tanh(Value x) {
    return activate(x, op::Activation::gelu_tanh);
}

Value GraphBuilder::activate(Value x, op::Activation::Kind kind) {
    return add(op::Activation{kind}, {x.node}, x.width);
}

Value GraphBuilder::scale_by(Value x, const Scope& factor) {
    enter(factor);
    return add(op::LearnedScale{factor.name}, {x.node}, x.width);
}

Value GraphBuilder::soft_cap(Value x, float cap) {
    return cap == 0 ? x : add(op::SoftCap{cap}, {x.node}, x.width);
}

Value GraphBuilder::rotate(Value x, const op::Rotate& rotary) {
    require_rule(rotary.head_width() != 0 && x.width % rotary.head_width() == 0,
                 "a rotated row is whole heads");
    return add(rotary, {x.node}, x.width);
}

Value GraphBuilder::attend(Value queries, Value keys, Value values, std::uint32_t head_width,
                           float scale, std::uint32_t window, const std::optional<Scope>& sinks) {
    require_rule(keys.width == values.width && keys.width % head_width == 0,
                 "keys and values are the same number of whole heads");
    require_rule(queries.width % keys.width == 0, "each key serves as many queries as any other");
    op::Attend sizes{
        queries.width / head_width,           keys.width / head_width,     head_width, scale,
        window < graph_.context ? window : 0, sinks ? sinks->weight() : ""};
    for (const Node& node : graph_.nodes) {
        const auto* earlier = std::get_if<op::Attend>(&node.operation);
        if (earlier == nullptr || node.inputs[1] != keys.node || node.inputs[2] != values.node)
            continue;
        require_rule(earlier->window == sizes.window && earlier->head_width == head_width,
                     "layers that share a cache have the same window and heads");
        sizes.shares_cache = true;
    }
    return add(sizes, {queries.node, keys.node, values.node}, queries.width);
}

Value GraphBuilder::attend_to_all(Value queries, Value keys, Value values, std::uint32_t head_width,
                                  float scale) {
    const Value attended = attend(queries, keys, values, head_width, scale);
    std::get<op::Attend>(graph_.nodes.back().operation).causal = false;
    return attended;
}

Value GraphBuilder::convolve(Value x, const Scope& scope, std::uint32_t taps, bool silu) {
    require_rule(x.width % 16 == 0, "a convolved row is a multiple of 16 long");
    enter(scope);
    return add(op::Convolve{scope.weight(), x.width, taps, silu}, {x.node}, x.width);
}

Value GraphBuilder::delta_rule(Value qkv, Value b, Value a, const op::DeltaRule& rule) {
    const std::uint32_t values = rule.value_heads * rule.value_width;
    require_rule(qkv.width == 2 * rule.key_heads * rule.key_width + values &&
                     b.width == rule.value_heads && a.width == b.width,
                 "the delta rule's inputs fit its heads");
    require_rule(rule.key_width % 16 == 0 && rule.value_width % 16 == 0 &&
                     rule.value_heads % rule.key_heads == 0,
                 "the delta rule's heads are multiples of 16 wide, and share keys evenly");
    return add(rule, {qkv.node, b.node, a.node}, values);
}

Value GraphBuilder::route(Value scores, std::uint32_t chosen, const std::string& scales) {
    require_rule(chosen != 0 && chosen <= scores.width,
                 "a row chooses among the experts there are");
    return add(op::Route{scores.width, chosen, scales}, {scores.node}, 2 * chosen);
}

Value GraphBuilder::experts(Value x, Value routes, const Scope& gate_up, const Scope& down,
                            std::uint32_t inner, ExpertOptions options) {
    const auto* route = std::get_if<op::Route>(&graph_.nodes[routes.node].operation);
    require_rule(route != nullptr, "experts are chosen by a route");
    enter(gate_up);
    const auto stack = [&](const Scope& scope, std::uint32_t inputs, std::uint32_t outputs) {
        return op::Linear{.weights = scope.weight(),
                          .bias = options.bias ? scope.bias() : "",
                          .inputs = inputs,
                          .outputs = outputs,
                          .experts = route->experts};
    };
    return add(op::Experts{stack(gate_up, x.width, 2 * inner), stack(down, inner, x.width),
                           options.limit, options.gelu},
               {x.node, routes.node}, x.width);
}

Value GraphBuilder::output_head(Value hidden, bool tied, const Scope& scope) {
    op::Linear& table = std::get<op::Embed>(graph_.nodes.front().operation).table;
    require_rule(hidden.width == table.inputs, "the output head is as wide as the embedding");
    op::Linear head = table;
    head.weights = scope.weight();
    if (tied && checkpoint_.contains(head.weights) && !checkpoint_.contains(table.weights)) {
        // A file keeps tied tensors once, and some writers choose the head's name for them.
        table = head;
    } else if (tied && (!checkpoint_.contains(head.weights) ||
                        holds_copy(checkpoint_, table.weights, head))) {
        head = table;
    }
    layer_.reset();
    const Value product = add(head, {hidden.node}, head.outputs);
    graph_.hidden = hidden.node;
    graph_.output_head = product.node;
    return product;
}

Graph GraphBuilder::finish(Value logits) {
    require_rule(graph_.output_head != 0 && logits.width == graph_.output().outputs,
                 "the logits come from the output head");
    graph_.logits = logits.node;
    return std::move(graph_);
}

Graph GraphBuilder::finish_encoder(Value hidden, Graph::Result result) {
    graph_.hidden = graph_.logits = hidden.node;
    graph_.result = result;
    return std::move(graph_);
}

Value GraphBuilder::add(op::Operation operation, std::vector<NodeId> inputs, std::uint32_t width) {
    graph_.nodes.push_back({std::move(operation), std::move(inputs), width, layer_});
    return {this, static_cast<NodeId>(graph_.nodes.size() - 1), width};
}

}  // namespace coild::model
