// On a GPU a launch takes as long as reading several MB, and the tiled matmul leaves most of the
// device idle for a few rows. So this pass writes other steps for such cycles. Audits still run the
// plan's own steps.

#include <algorithm>
#include <bit>

#include "pipe/compile/passes.h"
#include "pipe/compile/plan_writer.h"

namespace coild::pipe::code {
namespace {

using namespace kernels;
using Steps = std::vector<Step>;
using StepIndices = std::vector<std::size_t>;  ///< In rising order.

constexpr std::uint32_t matvec_rows = 4;  // As in kernels/gpu/prologue.cl.

std::uint32_t divide_up(std::size_t size, std::size_t unit) {
    return static_cast<std::uint32_t>((size + unit - 1) / unit);
}

bool is(const Step& step, std::uint32_t kernel_id) {
    return step.params.kernel_id == kernel_id;
}

bool changes(const Step& step, BufferId buffer) {
    return std::ranges::any_of(step.operands, [&](const Operand& operand) {
        return operand.buffer == buffer && operand.access != Access::read;
    });
}

/// Whether the order of two steps matters.
bool conflict(const Step& a, const Step& b) {
    return std::ranges::any_of(a.operands, [&](const Operand& operand) {
        return operand.access == Access::read ? changes(b, operand.buffer) : b.uses(operand.buffer);
    });
}

/// The steps that read what the one at `place` writes to its last operand.
StepIndices readers_of(const Steps& steps, std::size_t place) {
    const BufferId buffer = steps[place].operands.back().buffer;
    StepIndices readers;
    while (++place < steps.size()) {
        const Operand& result = steps[place].operands.back();
        if (result.buffer == buffer && result.access == Access::write) break;
        if (steps[place].uses(buffer)) readers.push_back(place);
    }
    return readers;
}

/// Whether all of `members` can run where the first of them does.
bool can_run_together(const Steps& steps, const StepIndices& members) {
    for (std::size_t other = members.front(); other < members.back(); other++) {
        if (std::ranges::count(members, other) != 0) continue;
        for (const std::size_t member : members)
            if (member > other && conflict(steps[member], steps[other])) return false;
    }
    return true;
}

void replace(Steps& steps, const StepIndices& members, Step step) {
    steps[members.front()] = std::move(step);
    for (auto member = members.rbegin(); *member != members.front(); ++member)
        steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(*member));
}

class Rewriter {
public:
    Rewriter(Plan& plan, const Layout& layout) : plan_(plan), layout_(layout) {}

    /// Has products norm and round their own input.
    void fuse_prologues(Steps& steps) {
        for (std::size_t place = 0; place < steps.size(); place++)
            if (is(steps[place], kernel_norm) || is(steps[place], kernel_quantize))
                fuse_prologue(steps, place);
    }

    /// `rows` is how many one work item takes.
    void use_matvec(Steps& steps, std::uint32_t rows) {
        for (Step& step : steps) {
            if (is(step, kernel_matmul) || is(step, kernel_adapted_matmul) ||
                is(step, kernel_experts))
                step = as_matvec(step, rows);
        }
    }

    void fuse_rotations(Steps& steps) {
        for (std::size_t place = 0; place < steps.size(); place++) {
            if (!is(steps[place], kernel_store_kv)) continue;
            const Step store = steps[place];
            const Operand keys = store.operands[3];
            std::size_t first = place - 1;
            while (first != 0 && !changes(steps[first], keys.buffer)) first--;
            const Step rotate = steps[first];
            const std::uint32_t head_width = variant_of(store).head_width,
                                heads = store.params.heads;
            const auto is_in_the_way = [&](const Step& step) { return conflict(rotate, step); };
            if (!is(rotate, kernel_rotate) || rotate.params.heads != heads ||
                rotate.params.width != (heads + store.params.kv_heads) * head_width ||
                rotate.operands[4].offset_bytes + sizeof(float) * heads * head_width !=
                    keys.offset_bytes ||
                std::any_of(&steps[first + 1], &steps[place], is_in_the_way))
                continue;

            Step both = rotate;
            both.params = store.params;
            both.params.group = 1;
            both.params.mode = rotate.params.mode;
            both.params.scale = rotate.params.scale;
            both.params.gain_offset = rotate.params.gain_offset;
            both.params.turned = rotate.params.turned;
            both.params.third_inputs = rotate.params.inputs;
            for (const std::size_t i : {1, 2, 4, 5}) both.operands.push_back(store.operands[i]);
            set_variant(both, {kernel_rotate_and_store, nullptr, head_width});
            steps[place--] = std::move(both);
            steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(first));
        }
    }

    void spread_softmax(Steps& steps) {
        const auto softmax = std::ranges::find(steps, "softmax", &Step::name);
        const std::uint32_t parts = divide_up(layout_.vocabulary, logit_item_tokens);
        if (softmax == steps.end()) return;
        const BufferId peaks = scratch("peaks", parts * sizeof(Peak));
        const BufferId chains =
            scratch("chains", sizeof(float) * 32 * divide_up(layout_.vocabulary, segment_inputs));
        const Operand sizes = softmax->operands[0], logits = softmax->operands[3];
        Step first{"logit_peaks", softmax->params, {sizes, logits, writes(peaks)}};
        first.params.columns = parts;
        Step second{"logit_sums", first.params, {sizes, logits, reads(peaks), writes(chains)}};
        set_variant(first, {kernel_logit_peaks});
        set_variant(second, {kernel_logit_sums});
        softmax->operands.insert(softmax->operands.begin() + 4, {reads(peaks), reads(chains)});
        set_variant(*softmax, {kernel_finish_softmax});
        steps.insert(softmax, {first, second});
    }

private:
    void fuse_prologue(Steps& steps, std::size_t place) {
        const Step first = steps[place];
        StepIndices members{place}, products;
        for (std::size_t i = 0; i < members.size(); i++) {
            if (i == 0 || is(steps[members[i]], kernel_quantize))
                std::ranges::copy(readers_of(steps, members[i]), std::back_inserter(members));
            else
                products.push_back(members[i]);
        }
        std::ranges::sort(members);
        const bool norms = is(first, kernel_norm);
        const auto can_fuse = [&](std::size_t product) {
            const Step& step = steps[product];
            const bool is_plain = step.params.mode == output_store && step.params.scale == 1;
            return !changes(step, first.operands[1].buffer) &&
                   step.params.row_domain == steps[products[0]].params.row_domain &&
                   step.operands[is(step, kernel_experts) ? 3 : 1].offset_bytes == 0 &&
                   (products.size() == 1
                        ? is(step, kernel_matmul) || (is(step, kernel_experts) && !norms)
                        : is(step, kernel_matmul) && is_plain);
        };
        if (products.empty() || products.size() > 2 || !std::ranges::all_of(products, can_fuse) ||
            !can_run_together(steps, members))
            return;

        Step fused = as_matvec(steps[products[0]], layout_.max_rows);
        fused.operands[is(fused, kernel_matvec) ? 1 : 3] = first.operands[1];
        fused.params.prologue = prologue_plain;
        if (norms) {
            fused.params.prologue =
                first.params.mode == norm_centred ? prologue_centred : prologue_rms;
            fused.params.norm_width = first.params.width;
            fused.params.epsilon = first.params.scale;
            fused.params.gain_offset = first.params.gain_offset;
            std::copy_n(&first.operands[2], 2, &fused.operands[2]);
        }
        if (products.size() == 2) {
            if (conflict(steps[products[0]], steps[products[1]])) return;
            pair_up(fused, steps[products[1]]);
        }
        replace(steps, members, std::move(fused));
    }

    Step as_matvec(Step step, std::uint32_t rows) {
        StepParams& params = step.params;
        params.item_columns =
            item_columns(params.inputs, params.width * std::max(params.chosen, 1U));
        params.columns = items_for(divide_up(model::padded(params.width), params.item_columns));
        if (!is(step, kernel_experts)) params.group = rows;
        const std::uint32_t kernel = is(step, kernel_matmul)    ? kernel_matvec
                                     : is(step, kernel_experts) ? kernel_experts_matvec
                                                                : kernel_adapted_matvec;
        // Without a norm, any buffer will do for its gain and bias.
        if (kernel == kernel_matvec)
            step.operands.insert(step.operands.begin() + 2, 2, reads(step.operands[0].buffer));
        set_variant(step, {kernel, variant_of(step).format});
        return step;
    }

    void pair_up(Step& first, const Step& second) {
        StepParams& params = first.params;
        params.second_width = second.params.width;
        params.second_outputs = second.params.outputs;
        params.item_columns = item_columns(params.inputs, params.width + params.second_width);
        params.first_items = items_for(divide_up(model::padded(params.width), params.item_columns));
        params.columns =
            params.first_items +
            items_for(divide_up(model::padded(params.second_width), params.item_columns));
        first.operands.insert(first.operands.end(), second.operands.begin() + 2,
                              second.operands.end());
        set_variant(first,
                    {kernel_matvec_pair, variant_of(first).format, 0, variant_of(second).format});
    }

    /// The columns of a work item: enough to give every lane a segment to sum, but few enough that
    /// every compute unit gets an item.
    std::uint32_t item_columns(std::uint32_t inputs, std::uint32_t width) const {
        const std::uint32_t slices =
            std::max(std::bit_ceil(divide_up(inputs, segment_inputs)), matvec_rows);
        std::uint32_t columns = std::max(4 * layout_.team / slices, layout_.matvec.least_columns);
        while (columns > layout_.matvec.least_columns &&
               divide_up(width, columns) < layout_.matvec.least_items)
            columns /= 2;
        return columns;
    }

    /// Each work item repeats the prologue, so their number is capped at what can run at once.
    std::uint32_t items_for(std::uint32_t runs) const {
        return divide_up(runs, divide_up(runs, layout_.matvec.most_items));
    }

    Variant variant_of(const Step& step) const { return plan_.variants.at(step.params.variant); }

    void set_variant(Step& step, const Variant& variant) {
        plan_.add_variant(variant);
        step.params = plan_.with_variant(variant, step.params);
    }

    BufferId scratch(const std::string& name, std::size_t row_bytes) {
        if (std::ranges::count(plan_.buffers, name, &Buffer::name) == 0)
            plan_.buffers.push_back({name, Role::scratch, layout_.max_logit_rows * row_bytes});
        return plan_.buffer_named(name);
    }

    Plan& plan_;
    const Layout& layout_;
};

}  // namespace

void add_shortcuts(Plan& plan, const Layout& layout) {
    if (layout.has_cpu_kernels()) return;
    Rewriter rewriter(plan, layout);
    Steps fused = plan.steps, thin = plan.steps, tiled = plan.steps;
    rewriter.fuse_prologues(fused);
    rewriter.use_matvec(fused, layout.max_rows);
    rewriter.use_matvec(thin, matvec_rows);
    for (Steps* steps : {&fused, &thin}) rewriter.spread_softmax(*steps);
    for (Steps* steps : {&fused, &thin, &tiled}) rewriter.fuse_rotations(*steps);
    plan.shortcuts = {{layout.matvec.fused_rows, std::move(fused)},
                      {layout.matvec.most_rows, std::move(thin)},
                      {UINT32_MAX, std::move(tiled)}};
}

}  // namespace coild::pipe::code
