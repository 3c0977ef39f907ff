#include <algorithm>
#include <map>

#include "pipe/compile/passes.h"

namespace coild::pipe::code {
namespace {

namespace op = model::op;

std::vector<bool> needed_nodes(const model::Graph& graph) {
    std::vector<bool> needed(graph.nodes.size());
    needed[graph.logits] = true;
    for (std::size_t id = graph.nodes.size(); id-- > 0;) {
        if (!needed[id]) continue;
        for (const model::NodeId input : graph.nodes[id].inputs) needed[input] = true;
    }
    return needed;
}

const op::Rotate& rotary_of(const View& angles) {
    return std::get<Angles>(angles.source->kind).rotary;
}

class Lowering {
public:
    Lowering(const model::Graph& graph, const model::WeightFormats& formats)
        : graph_(graph), formats_(formats), results_(graph.nodes.size()) {}

    Code run() && {
        const std::vector<bool> needed = needed_nodes(graph_);
        for (id_ = 0; id_ < graph_.nodes.size(); id_++) {
            if (!needed[id_]) continue;
            results_[id_] = std::visit([&](const auto& operation) { return lower(operation); },
                                       node().operation);
            if (id_ == graph_.hidden) add(Pool{formats_.balanced}, {results_[id_]}, 0);
            if (id_ == graph_.logits) add(Sample{}, {results_[id_]}, 0);
        }
        code_.sweep();
        return std::move(code_);
    }

private:
    View lower(const op::Embed& embed) {
        const View rows = add(Embed{.tensors = embed,
                                    .format = format_of(embed.table),
                                    .context = graph_.context,
                                    .balanced = formats_.balanced && graph_.is_tied() && id_ == 0});
        // Layers that turn in the same way share their angles.
        for (const op::Rotate& rotate : graph_.all<op::Rotate>()) {
            if (std::ranges::count(angles_, rotate, rotary_of) == 0)
                angles_.push_back(add(Angles{rotate}, {}, rotate.turned()));
        }
        return rows;
    }

    View lower(const op::Norm& norm) {
        return add(Norm{norm, formats_.balanced && id_ == graph_.hidden});
    }

    View lower(const op::Linear& linear) {
        return add(Product{.matrix = {{linear}},
                           .format = format_of(linear),
                           .is_output_head = id_ == graph_.output_head,
                           .balanced = formats_.balanced && id_ == graph_.output_head});
    }

    View lower(const op::Activation& activation) {
        constexpr std::uint32_t modes[]{kernels::each_silu, kernels::each_gelu,
                                        kernels::each_gelu_erf, kernels::each_tanh,
                                        kernels::each_sigmoid};
        return add(Elementwise{modes[activation.kind]});
    }

    View lower(const op::Add& /*add*/) { return add(Elementwise{kernels::each_add}); }
    View lower(const op::Multiply& /*multiply*/) {
        return add(Elementwise{input(1).width == node().width ? kernels::each_multiply
                                                              : kernels::each_times_first});
    }
    View lower(const op::Scale& scale) {
        return add(Elementwise{kernels::each_scale, scale.factor});
    }

    View lower(const op::LearnedScale& scale) {
        return add(Elementwise{.mode = kernels::each_times_first, .tensor = scale.factor});
    }
    View lower(const op::SoftCap& soft) {
        return add(Elementwise{kernels::each_soft_cap, soft.cap});
    }

    View lower(const op::Slice& slice) {
        const View rest{input(0).source, input(0).first + slice.first,
                        input(0).width - slice.first};
        if (slice.run == 0) return {rest.source, rest.first, node().width};
        return add(Elementwise{kernels::each_alternate_runs, 1, slice.run}, {rest}, node().width);
    }

    View lower(const op::Convolve& filter) { return add(Convolve{filter}); }
    View lower(const op::DeltaRule& rule) { return add(DeltaRule{rule}); }

    View lower(const op::Rotate& rotate) {
        return add(Rotate{rotate.head_width()},
                   {input(0), *std::ranges::find(angles_, rotate, rotary_of)}, node().width);
    }

    View lower(const op::Attend& attend) {
        View& cache = caches_[{node().inputs[1], node().inputs[2]}];
        if (!attend.shares_cache) cache = add(StoreKv{attend}, {input(1), input(2)}, 0);
        return add(Attention{attend}, {input(0), cache}, node().width);
    }

    View lower(const op::Route& route) { return add(Route{route}); }

    /// A row's results from all its experts lie side by side, each padded like a row of its own.
    View lower(const op::Experts& experts) {
        const View routes = input(1);
        const op::Route sizes = routes.source->as<Route>()->sizes;
        const View pairs = add(SortPairs{sizes}, {routes}, 0);
        const auto multiply = [&](View rows, const op::Linear& stack, const Epilogue& epilogue) {
            const bool gated = epilogue.mode != kernels::output_store;
            const std::size_t stride = model::padded(gated ? stack.outputs / 2 : stack.outputs);
            return add(Product{{{stack}, gated}, format_of(stack), epilogue}, {rows, pairs},
                       static_cast<std::uint32_t>(sizes.chosen * stride));
        };
        const auto mode = experts.limit != 0 ? kernels::output_clamped_gated
                          : experts.gelu     ? kernels::output_gelu_gated
                                             : kernels::output_gated;
        const View inner =
            multiply(input(0), experts.gate_up, {.mode = mode, .limit = experts.limit});
        return add(Combine{sizes}, {multiply(inner, experts.down, {}), routes}, node().width);
    }

    const model::Node& node() const { return graph_.nodes[id_]; }
    View input(std::size_t i) const { return results_[node().inputs[i]]; }
    const model::Format* format_of(const op::Linear& matrix) const {
        return formats_.of_tensor.at(matrix.weights);
    }

    View add(Kind kind, std::vector<View> inputs, std::uint32_t width) {
        return code_.append({std::move(kind), std::move(inputs), width, node().layer}).result();
    }

    /// With the node's own inputs and width.
    View add(Kind kind) {
        std::vector<View> inputs;
        for (const model::NodeId id : node().inputs) inputs.push_back(results_[id]);
        return add(std::move(kind), std::move(inputs), node().width);
    }

    const model::Graph& graph_;
    const model::WeightFormats& formats_;
    Code code_;
    model::NodeId id_ = 0;
    std::vector<View> results_;
    std::vector<View> angles_;
    std::map<std::pair<model::NodeId, model::NodeId>, View> caches_;  // By their keys and values.
};

}  // namespace

Code lower(const model::Graph& graph, const model::WeightFormats& formats) {
    return Lowering(graph, formats).run();
}

}  // namespace coild::pipe::code
