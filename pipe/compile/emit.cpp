// Each instruction's step: which variant of which kernel runs it, and how it is cut into work items
// for the device's family of kernels. The operands are in the order of the kernel's parameters.
#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <stdexcept>

#include "pipe/compile/passes.h"
#include "pipe/compile/plan_writer.h"
#include "pipe/compile/state_bytes.h"
#include "pipe/plan/adapter_table.h"

namespace coild::pipe::code {
namespace {

using namespace kernels;

static_assert(sizeof(QuantBlocks) == sizeof(QuantSuperblock));

std::uint32_t stride_of(std::size_t width) {
    return static_cast<std::uint32_t>(model::padded(width));
}

Balance balance_if(bool balanced, Balance balance) {
    return balanced ? balance : Balance::none;
}

class Emitter {
public:
    Emitter(const Code& code, const Layout& layout) : code_(code), layout_(layout) {}

    Plan run() && {
        for (const RowBuffer& buffer : code_.buffers) buffers_.push_back(add_rows(buffer));
        add_gather();
        for (const Instruction& instruction : code_) {
            at_ = &instruction;
            const std::size_t first = out_.plan.steps.size();
            std::visit([&](const auto& kind) { emit(kind); }, instruction.kind);
            for (Step& step : std::span(out_.plan.steps).subspan(first))
                step.layer = instruction.layer;
        }
        out_.plan.add_variant({kernel_audit_rows});
        out_.plan.add_variant({kernel_audit_tensor});
        return std::move(out_.plan);
    }

private:
    void add_gather() {
        rows_ = out_.add_buffer({"rows", Role::scratch, layout_.max_rows * sizeof(Row)});
        const std::size_t pieces = layout_.attention_pieces;
        tiles_ = scratch("tiles", (layout_.max_rows + pieces) * sizeof(Tile));
        split_tiles_ = scratch("split_tiles", pieces * sizeof(Tile));
        if (layout_.drafting) return add_draft_gather(*layout_.drafting);
        walks_ = scratch("walks", layout_.max_tasks * sizeof(Walk));
        first_final_rows_ =
            out_.add_buffer({"first_final_rows", Role::scratch, layout_.max_tasks * sizeof(int)});
        Step& step = out_.add_step(
            "gather", {kernel_gather},
            {.group = 1,
             .columns = 1,
             .mode = layout_.is_encoder ? attention_to_all : attention_plain,
             .context = layout_.context,
             .pieces = layout_.attention_pieces,
             .follows_host = layout_.stages > 1 ? 1U : 0U},
            {reads(page::spans), reads(page::states), reads(page::tokens), writes(rows_),
             writes(tiles_), writes(split_tiles_), writes(walks_), writes(first_final_rows_)});
        step.operands[0].access = Access::write;
    }

    void add_draft_gather(const Drafting& drafting) {
        const BufferId stamps = out_.add_buffer(
            {"stamps", Role::activations, layout_.kv_blocks * sizeof(std::uint32_t)});
        Step& step = out_.add_step(
            "gather", {kernel_gather_drafts},
            {.group = 1,
             .columns = 1,
             .width = drafting.vocabulary,
             .context = layout_.context,
             .pieces = layout_.attention_pieces,
             .max_rows = layout_.max_rows,
             .max_length = drafting.context},
            {reads(page::spans), reads(page::tables), reads(page::tokens), updates(page::states),
             updates(stamps), writes(rows_), writes(tiles_), writes(split_tiles_)});
        step.operands[0].access = Access::write;
    }

    void emit(const Embed& embed) {
        const std::string& table = embed.tensors.positions;
        const BufferId matrix = out_.add_matrix({{embed.tensors.table}}, *embed.format,
                                                balance_if(embed.balanced, Balance::multiply));
        const BufferId scales = out_.add_constant(at_->name + ".scales", at_->width, embed.scale,
                                                  balance_if(embed.balanced, Balance::divide));
        const std::size_t width = at_->width, size = embed.context * width;
        const BufferId offsets =
            table.empty()
                ? out_.add_vector(at_->name + ".positions", width, {})
                : out_.add_vector(
                      table, size,
                      {.parts = {{table, size, 0, 1, embed.tensors.first_position * width}}});
        const std::uint32_t type_count = embed.tensors.type_count;
        const BufferId types = out_.add_tensor(
            embed.tensors.types, std::max(type_count, 1U) * width, at_->name + ".types");
        StepParams params = by_rows();
        params.mode = type_count == 0 ? embed_plain : embed_with_types;
        params.inputs = table.empty() ? 0 : at_->width;
        params.second_inputs = type_count > 1 ? at_->width : 0;
        add({kernel_embed, embed.format}, params,
            {reads(rows_), reads(page::options), reads(matrix), reads(scales), reads(offsets),
             reads(types), result()});
    }

    void emit(const Angles& angles) {
        const std::vector<float>& values = angles.rotary.frequencies_for(layout_.context);
        const BufferId frequencies =
            out_.add_vector(at_->name + ".frequencies", values.size(), {.values = values});
        StepParams params = by_rows();
        params.scale = angles.rotary.magnitude;
        add({kernel_angles}, params, {reads(rows_), reads(frequencies), result()});
    }

    void emit(const Norm& norm) {
        const model::op::Norm& tensors = norm.tensors;
        if (tensors.size != at_->width) return emit_head_norm(tensors);
        if (norm.balanced) out_.plan.balance_gain = tensors.gain;
        const Balance balance = balance_if(norm.balanced, Balance::divide);
        const BufferId gain =
            out_.add_tensor(tensors.gain, at_->width, at_->name + ".gain", balance);
        const BufferId bias =
            out_.add_tensor(tensors.bias, at_->width, at_->name + ".bias", balance);
        StepParams params = by_rows();
        params.mode = tensors.centred ? norm_centred : norm_rms;
        params.scale = tensors.epsilon;
        params.gain_offset = tensors.gain_offset;
        add({kernel_norm}, params, {input(0), reads(gain), reads(bias), result()});
    }

    void emit_head_norm(const model::op::Norm& norm) {
        if (norm.centred || norm.size % 16 != 0)
            throw std::logic_error("No kernel norms such heads, other than before a rotation.");
        StepParams params = by_rows();
        params.group = on_cpu() ? 64 : 1;
        params.columns = at_->width / norm.size;
        params.scale = norm.epsilon;
        params.gain_offset = norm.gain_offset;
        add({kernel_head_norm, nullptr, norm.size}, params,
            {input(0), reads(out_.add_tensor(norm.gain, norm.size, at_->name + ".gain")),
             result()});
    }

    void emit(const Quantize& quantize) {
        StepParams params = by_rows();
        params.mode = quantize.superblocks ? quantize_superblocks : quantize_blocks;
        params.inputs /= quantize.parts;
        params.chosen = quantize.parts;
        add({kernel_quantize}, params, {input(0), result()});
    }

    void emit(const Shrink& /*shrink*/) {
        const Instruction& user = *at_->users.front();
        const auto& product = std::get<Product>(user.kind);
        adapters_ = out_.add_buffer(
            {user.name + ".adapters", Role::adapters, AdapterTable(product.matrix, layout_).bytes});
        out_.plan.adapted.push_back(
            {adapters_, product.matrix, nullptr, balance_if(product.balanced, Balance::multiply)});
        StepParams params = by_rows();
        params.group = on_cpu() ? 32 : 1;
        params.columns = at_->width / shrink_ranks;
        params.adapter_bits = layout_.adapter_bits();
        add({kernel_shrink}, params, {reads(rows_), input(0), reads(adapters_), result()});
    }

    void emit(const Product& product) {
        const model::Matrix& matrix = product.matrix;
        const BufferId weights = out_.add_matrix(matrix, *product.format,
                                                 balance_if(product.balanced, Balance::multiply));
        const BufferId bias = out_.add_biases(at_->name + ".bias", matrix);
        StepParams params = by_rows();
        // A group's inputs should stay in a CPU's second-level cache.
        const std::size_t row_bytes = out_.plan.buffers[input(0).buffer].row_bytes;
        params.group = std::min(layout_.matmul_rows, row_bytes <= 2560 ? 256U : 128U);
        params.columns = (stride_of(matrix.outputs()) - 1) / layout_.matmul_columns() + 1;
        params.mode = product.epilogue.mode;
        params.scale = product.epilogue.scale;
        params.limit = product.epilogue.limit;
        params.width = matrix.outputs();
        params.inputs = stride_of(matrix.inputs());
        if (at_->inputs.size() > 1 && at_->inputs[1].source->as<Shrink>() != nullptr) {
            params.second_inputs = stride(1);
            params.adapter_bits = layout_.adapter_bits();
            return add({kernel_adapted_matmul, product.format}, params,
                       {input(0), reads(weights), reads(bias), reads(rows_), reads(adapters_),
                        input(1), result()});
        }
        if (matrix.parts.front().experts == 0) {
            return add({kernel_matmul, product.format}, params,
                       {input(0), reads(weights), reads(bias), result()});
        }

        const Sorted& sorted = sorted_.at(at_->inputs[1].source);
        params.domain = sorted.domain;
        params.group = 1;
        // A single row is quicker with two panels side by side.
        if (on_cpu() && params.columns % 2 == 0) params.columns /= 2;
        params.outputs /= sorted.sizes.chosen;
        params.experts = sorted.sizes.experts;
        params.chosen = sorted.sizes.chosen;
        params.second_inputs = matrix.parts.front().bias.empty() ? 0 : stride_of(matrix.outputs());
        params.pairs_per_input = params.chosen * params.inputs / stride(0);
        add({kernel_experts, product.format}, params,
            {reads(sorted.pairs), reads(sorted.groups), input(0), reads(weights), reads(bias),
             result()});
    }

    void emit(const Elementwise& each) {
        const std::size_t second = at_->inputs.size() - 1;
        StepParams params = by_rows();
        params.mode = each.mode;
        params.scale = each.scale;
        params.run = each.run;
        const bool is_learned = !each.tensor.empty();
        params.second_inputs = is_learned ? 0 : stride(second);
        add({kernel_elementwise}, params,
            {input(0), is_learned ? reads(out_.add_tensor(each.tensor, 1)) : input(second),
             result()});
    }

    void emit(const Rotate& rotate) {
        std::vector<BufferId> gains;
        for (const model::op::Norm& norm : rotate.norms)
            gains.push_back(out_.add_tensor(norm.gain, rotate.head_width));
        if (gains.empty())
            gains.push_back(out_.add_constant(at_->name + ".gain", rotate.head_width, 1));
        StepParams params = by_rows();
        params.group = on_cpu() ? 64 : 1;
        const std::uint32_t heads_at_once = std::max(layout_.team / 32, 1U);
        params.columns = (at_->width / rotate.head_width - 1) / heads_at_once + 1;
        params.mode = rotate.norms.empty() ? rotate_only : rotate_after_norm;
        if (!rotate.norms.empty()) {
            params.scale = rotate.norms.front().epsilon;
            params.gain_offset = rotate.norms.front().gain_offset;
        }
        params.turned = at_->inputs[1].width;
        params.inputs = stride(1);
        params.heads = rotate.query_heads;
        add({kernel_rotate, nullptr, rotate.head_width}, params,
            {input(1), reads(gains.front()), reads(gains.back()), result()});
    }

    void emit(const StoreKv& store) {
        const model::op::Attend& sizes = store.sizes;
        const std::size_t head_bytes = layout_.kv_block_bytes(1, sizes.head_width);
        const std::size_t bytes = head_bytes * sizes.kv_heads * cache_blocks(sizes);
        // An encoder's keys and values are of no use after their layer.
        const BufferId cache = sizes.causal
                                   ? out_.add_buffer({scope() + "cache", Role::cache, bytes})
                                   : scratch("cache", bytes, Role::cache);
        caches_[at_] = cache;
        out_.plan.states.push_back({cache, slides(sizes) ? StateKind::windowed : StateKind::full,
                                    cache_blocks(sizes), sizes.kv_heads, head_bytes});
        StepParams params = over_cache(sizes);
        params.group = on_cpu() ? 64 : 16;
        params.columns = sizes.kv_heads;
        params.second_inputs = stride(1);
        add({kernel_store_kv, nullptr, sizes.head_width}, params,
            {reads(rows_), reads(page::tables), input(0), input(1), writes(cache)});
        out_.plan.add_variant({kernel_audit_cache, nullptr, sizes.head_width});
    }

    void emit(const Attention& attention) {
        const model::op::Attend& sizes = attention.sizes;
        const bool splits = layout_.attention_pieces > 1;
        const std::size_t ranges = splits ? (layout_.context - 1) / range_positions + 1 : 1;
        const std::size_t partial_floats = (sizes.head_width + 15) / 16 * 16 + 16;
        const BufferId partials =
            scratch("partials", split_rows * ranges * sizes.heads * partial_floats * sizeof(float));
        const BufferId sinks = out_.add_tensor(sizes.sinks, sizes.heads, at_->name + ".sinks");
        StepParams params = over_cache(sizes);
        params.mode = !sizes.causal         ? attention_to_all
                      : sizes.sinks.empty() ? attention_plain
                                            : attention_with_sinks;
        params.domain = at_->rows == domain_rows ? domain_tiles : domain_final_tiles;
        params.group = 1;
        params.columns = sizes.kv_heads;
        params.scale = sizes.scale;
        add({kernel_attention, nullptr, sizes.head_width}, params,
            {reads(rows_), reads(tiles_), reads(page::tables), input(0),
             reads(caches_.at(at_->inputs[1].source)), reads(sinks), writes(partials), result()});

        params.domain = domain_split_tiles;
        params.columns = sizes.heads;
        out_.add_step(at_->name + "_merge", {kernel_merge_ranges, nullptr, sizes.head_width},
                      params,
                      {reads(rows_), reads(split_tiles_), reads(sinks), reads(partials), result()});
    }

    void emit(const Convolve& convolve) {
        const model::op::Convolve& filter = convolve.filter;
        const BufferId weights =
            out_.add_tensor(filter.weights, std::size_t{filter.width} * filter.taps);
        const auto [states, snapshots] = add_states(state_bytes(filter));
        StepParams params = over(domain_spans);
        params.columns = (filter.width - 1) / convolve_item_width + 1;
        params.mode = filter.silu ? convolve_with_silu : convolve_plain;
        params.taps = filter.taps;
        add({kernel_convolve}, params,
            {reads(page::spans), reads(walks_), input(0), reads(weights), updates(states),
             updates(snapshots), result()});
    }

    void emit(const DeltaRule& delta) {
        const model::op::DeltaRule& rule = delta.rule;
        const BufferId rates = out_.add_tensor(rule.rates, rule.value_heads);
        const BufferId biases = out_.add_tensor(rule.biases, rule.value_heads);
        const auto [states, snapshots] = add_states(state_bytes(rule));
        const BufferId trials =
            scratch("trial_states", layout_.max_tasks * state_bytes(rule).snapshot);
        StepParams params = over(domain_spans);
        params.columns = params.heads = rule.value_heads;
        params.kv_heads = rule.key_heads;
        params.key_width = rule.key_width;
        params.mode = rule.converted ? delta_converted : delta_published;
        params.scale = static_cast<float>(1 / std::sqrt(rule.key_width));
        params.second_inputs = stride(1);
        params.third_inputs = stride(2);
        add({kernel_delta_rule, nullptr, rule.value_width}, params,
            {reads(page::spans), reads(walks_), input(0), input(1), input(2), reads(rates),
             reads(biases), updates(states), updates(snapshots), writes(trials), result()});
    }

    /// The current instruction's recurrent state for each slot, and its snapshots.
    std::pair<BufferId, BufferId> add_states(const StateBytes& bytes) {
        const BufferId states = scratch(at_->name + ".states", layout_.max_tasks * bytes.slot);
        const BufferId snapshots =
            scratch(at_->name + ".snapshots", layout_.snapshots * bytes.snapshot);
        out_.plan.states.push_back(
            {snapshots, StateKind::snapshot, layout_.snapshots, 1, bytes.snapshot});
        return {states, snapshots};
    }

    void emit(const Route& route) {
        const auto& [experts, chosen, tensor] = route.sizes;
        const BufferId scales = tensor.empty()
                                    ? out_.add_constant(at_->name + ".scales", experts, 1)
                                    : out_.add_tensor(tensor, experts);
        add({kernel_route}, over_experts(route.sizes), {input(0), reads(scales), result()});
    }

    void emit(const SortPairs& sort) {
        const std::uint32_t experts = sort.sizes.experts, chosen = sort.sizes.chosen;
        const std::size_t pairs = std::size_t{layout_.max_rows} * chosen;
        const BufferId cursors = scratch("expert_cursors", experts * sizeof(std::uint32_t));
        const Sorted& sorted = sorted_[at_] = {
            sort.sizes, out_.add_domain(), scratch("pairs", pairs * sizeof(std::uint32_t)),
            scratch("expert_groups", pairs * sizeof(ExpertGroup))};
        StepParams params = over_experts(sort.sizes);
        params.domain = domain_once;
        params.groups_domain = sorted.domain;
        add({kernel_sort_pairs}, params,
            {input(0), writes(cursors), writes(sorted.pairs), writes(sorted.groups)});
        out_.plan.steps.back().operands[0].access = Access::update;
    }

    void emit(const Combine& combine) {
        StepParams params = over_experts(combine.sizes);
        params.mode = combine.epilogue.mode;
        params.scale = combine.epilogue.scale;
        params.second_inputs = stride(1);
        add({kernel_combine}, params, {input(1), input(0), result()});
    }

    void emit(const Pool& pool) {
        if (layout_.drafting) return;
        const BufferId scales = out_.add_constant("pool.scales", layout_.width, 1,
                                                  balance_if(pool.balanced, Balance::multiply));
        StepParams params = over(domain_spans);
        params.width = layout_.width;
        add({kernel_pool}, params,
            {reads(page::spans), reads(first_final_rows_), reads(rows_), reads(page::options),
             input(0), reads(scales), updates(page::embeddings)});
    }

    BufferId add_mask() {
        const std::size_t row_bytes = (layout_.tokens + 31) / 32 * sizeof(std::uint32_t);
        const BufferId masks = scratch("masks", layout_.max_logit_rows * row_bytes);
        StepParams masking = over(domain_logit_rows);
        masking.columns = (layout_.tokens - 1) / mask_item_tokens + 1;
        out_.add_step("mask", {kernel_mask}, masking,
                      {reads(rows_), reads(page::options), reads(page::states), reads(page::tokens),
                       reads(page::automata), reads(page::token_bytes), writes(masks)});
        return masks;
    }

    void add_propose(const Drafting& drafting) {
        const BufferId masks = add_mask();
        const BufferId scores = scratch(
            "scores", 3 * sizeof(float) * stride_of(layout_.vocabulary) * layout_.max_logit_rows);
        StepParams params = over(domain_logit_rows);
        params.width = drafting.vocabulary;
        params.pass_cost = drafting.pass_cost;
        params.row_cost = drafting.row_cost;
        out_.add_step("propose", {kernel_propose}, params,
                      {reads(page::spans), reads(rows_), reads(page::options), input(0),
                       reads(masks), writes(scores), updates(page::states), updates(page::tokens)});
    }

    void emit(const Sample& /*sample*/) {
        if (layout_.drafting) return add_propose(*layout_.drafting);
        const std::size_t rows = layout_.max_logit_rows;
        const BufferId normalizers =
            out_.add_buffer({"normalizers", Role::scratch, rows * sizeof(Normalizer),
                             model::format_named("f32").id(), sizeof(Normalizer)});
        out_.add_step("softmax", {kernel_softmax}, over(domain_logit_rows),
                      {reads(rows_), reads(page::options), input(0), writes(normalizers),
                       writes(page::results)});

        const BufferId masks = add_mask();
        const std::size_t bytes =
            sizeof(float) * stride(0) * std::min(layout_.max_tasks, layout_.max_rows);
        const BufferId scores = scratch("scores", bytes), chances = scratch("chances", bytes);
        out_.add_step(
            "select", {kernel_select}, over(domain_spans),
            {reads(page::spans), reads(first_final_rows_), reads(page::options), input(0),
             reads(normalizers), reads(masks), reads(page::automata), reads(page::token_bytes),
             writes(scores), writes(chances), updates(page::states), updates(page::tokens),
             updates(page::results), writes(page::control)});
        out_.add_step("guess", {kernel_draft}, over(domain_spans),
                      {reads(page::spans), reads(page::options), updates(page::states),
                       updates(page::tokens)});
    }

    // The parameters that most steps start from.

    StepParams over(std::uint32_t domain) const {
        return {.domain = domain,
                .row_domain = at_->rows,
                .group = 1,
                .columns = 1,
                .width = at_->width,
                .inputs = at_->inputs.empty() ? 0 : stride(0),
                .outputs = at_->width == 0 ? 0 : stride_of(code_.buffers[at_->buffer].width),
                .context = layout_.context};
    }

    StepParams by_rows() const {
        StepParams params = over(at_->rows);
        params.group = on_cpu() ? 4 : 1;
        return params;
    }

    /// Whether a layer gives back the blocks behind its window. A draft model may lag, and cannot.
    bool slides(const model::op::Attend& sizes) const {
        return sizes.window != 0 && !layout_.drafting;
    }

    std::uint32_t cache_blocks(const model::op::Attend& sizes) const {
        return slides(sizes) ? layout_.window.blocks : layout_.kv_blocks;
    }

    StepParams over_cache(const model::op::Attend& sizes) const {
        StepParams params = by_rows();
        params.heads = sizes.heads;
        params.kv_heads = sizes.kv_heads;
        params.window = sizes.window;
        params.table = slides(sizes) ? table_windowed : table_full;
        params.kv_blocks = cache_blocks(sizes);
        return params;
    }

    StepParams over_experts(const model::op::Route& sizes) const {
        StepParams params = by_rows();
        params.experts = sizes.experts;
        params.chosen = sizes.chosen;
        return params;
    }

    // The current instruction's operands.

    Operand input(std::size_t i) const {
        const View& view = at_->inputs[i];
        return {buffers_[view.source->buffer], Access::read,
                (view.source->first_column + view.first) * sizeof(float)};
    }

    std::uint32_t stride(std::size_t i) const {
        return stride_of(code_.buffers[at_->inputs[i].source->buffer].width);
    }

    Operand result() const {
        return {buffers_[at_->buffer], at_->overwritten() ? Access::update : Access::write,
                at_->first_column * sizeof(float)};
    }

    void add(const Variant& variant, const StepParams& params, std::vector<Operand> operands) {
        out_.add_step(at_->name, variant, params, std::move(operands));
    }

    BufferId add_rows(const RowBuffer& buffer) {
        const std::size_t stride = stride_of(buffer.width);
        if (const std::optional<Quantize>& quantized = buffer.quantized) {
            const std::size_t segments = (stride / quantized->parts - 1) / segment_inputs + 1;
            const std::size_t row_bytes = quantized->parts * segments * sizeof(QuantBlocks);
            return out_.add_buffer(
                {buffer.name, Role::activations, (layout_.max_rows + matrix_unit_rows) * row_bytes,
                 quantized->superblocks ? content_quant_superblocks : content_quant_blocks,
                 row_bytes});
        }
        // Logits are large and are always written whole, so they are not zeroed at the start.
        const bool logits = buffer.holds_logits && buffer.rows == domain_logit_rows;
        const std::size_t rows = logits ? layout_.max_logit_rows : layout_.max_rows;
        return out_.add_buffer({buffer.name, logits ? Role::scratch : Role::activations,
                                rows * stride * sizeof(float), model::format_named("f32").id(),
                                stride * sizeof(float)});
    }

    /// The scratch buffer of this name, which all layers share.
    BufferId scratch(const std::string& name, std::size_t bytes, Role role = Role::scratch) {
        const auto [known, added] = scratch_.try_emplace(name);
        if (added) known->second = out_.add_buffer({name, role});
        std::size_t& size = out_.plan.buffers[known->second].bytes;
        size = std::max(size, bytes);
        return known->second;
    }

    /// The start of the current instruction's name, such as "layer3.".
    std::string scope() const { return at_->name.substr(0, at_->name.find('.') + 1); }
    bool on_cpu() const { return layout_.has_cpu_kernels(); }

    /// What a SortPairs instruction gives to the experts' products that follow it.
    struct Sorted {
        model::op::Route sizes;
        std::uint32_t domain = 0;
        BufferId pairs = 0, groups = 0;
    };

    const Code& code_;
    const Layout& layout_;
    PlanWriter out_;
    const Instruction* at_ = nullptr;
    BufferId rows_ = 0, tiles_ = 0, split_tiles_ = 0, walks_ = 0, first_final_rows_ = 0;
    BufferId adapters_ = 0;          // Of the last Shrink.
    std::vector<BufferId> buffers_;  // For each of Code::buffers.
    std::map<std::string, BufferId> scratch_;
    std::map<const Instruction*, BufferId> caches_;
    std::map<const Instruction*, Sorted> sorted_;
};

}  // namespace

Plan emit(const Code& code, const Layout& layout) {
    return Emitter(code, layout).run();
}

}  // namespace coild::pipe::code
