#include "pipe/plan/plan.h"

#include <algorithm>
#include <array>

#include "model/weights/panels.h"

namespace coild::pipe {
namespace {

static_assert(model::panel_columns == kernels::panel_columns);
static_assert(model::block_inputs == kernels::block_inputs);

Operand reads(BufferId buffer) {
    return {buffer, false};
}

Operand writes(BufferId buffer) {
    return {buffer, true};
}

std::uint32_t stride_of(std::size_t size) {
    return static_cast<std::uint32_t>(model::padded(size));
}

class PlanBuilder {
public:
    PlanBuilder(const model::Network& network, const Layout& layout)
        : network_(network), layout_(layout), shape_(layout.shape) {
        for (const char* name :
             {"spans", "options", "states", "tokens", "tables", "control", "results"})
            add_buffer(name, Role::pages, 0);
        const std::size_t rows = layout.max_rows;
        batch_ = add_buffer("batch", Role::activations, sizeof(kernels::Batch));
        rows_ = add_buffer("rows", Role::scratch, rows * sizeof(kernels::Row));
        tiles_ = add_buffer("tiles", Role::scratch, rows * sizeof(kernels::Tile));
        residual_ = add_rows("residual", Role::activations, rows, shape_.width);
        normed_ = add_rows("normed", Role::activations, rows, shape_.width);
        qkv_ = add_rows("qkv", Role::activations, rows, network.layers[0].qkv[0].outputs);
        attended_ =
            add_rows("attended", Role::activations, rows, network.layers[0].attention_out.inputs);
        inner_ = add_rows("inner", Role::activations, rows, shape_.inner);
        const std::size_t widest =
            stride_of(std::max({shape_.inner, shape_.width, shape_.heads * shape_.head_width}));
        quantized_ =
            add_buffer("quantized", Role::activations,
                       rows * widest / kernels::block_inputs * sizeof(kernels::QuantBlock));
    }

    Plan build() && {
        using namespace kernels;
        const BufferId first_logit_rows =
            add_buffer("first_logit_rows", Role::scratch, layout_.max_tasks * sizeof(int));
        add_step("gather", {kernel_gather, domain_once, 1, 1},
                 {reads(page::spans), reads(page::states), reads(page::tokens), writes(rows_),
                  writes(tiles_), writes(first_logit_rows)});
        plan_.steps.back().operands[0].written = true;

        const bool balanced = layout_.weights.head.quantized;
        const Balance multiply = balanced ? Balance::multiply : Balance::none;
        const Balance divide = balanced ? Balance::divide : Balance::none;
        const bool tied = !network_.output;
        const BufferId embedding = add_matrix(network_.token_embedding, layout_.weights.head,
                                              tied ? multiply : Balance::none);
        const BufferId scales =
            add_vector("embed.scales", {0, "", shape_.width, 1, tied ? divide : Balance::none});
        const BufferId positions = add_vector(
            network_.position_embedding,
            {0, network_.position_embedding, std::size_t{shape_.context} * shape_.width});
        add_step(
            "embed", row_shape(kernel_embed, shape_.width),
            {reads(rows_), reads(embedding), reads(scales), reads(positions), writes(residual_)});

        for (std::size_t i = 0; i < network_.layers.size(); i++) add_layer(i);

        const model::Linear& head = tied ? network_.token_embedding : *network_.output;
        const BufferId logits =
            add_rows("logits", Role::scratch, layout_.max_logit_rows, head.outputs);
        add_norm("norm", network_.final_norm, divide);
        add_product("logit", kernel_logit, head,
                    tied ? embedding : add_matrix(head, layout_.weights.head, multiply), normed_,
                    logits, output_store);

        const BufferId normalizers =
            add_buffer("normalizers", Role::scratch, layout_.max_logit_rows * sizeof(Normalizer));
        add_step("softmax", {kernel_softmax, domain_logit_rows, 1, 1, stride_of(head.outputs)},
                 {reads(rows_), reads(page::options), reads(logits), writes(normalizers),
                  writes(page::results)});
        const std::size_t spans = std::min(layout_.max_tasks, layout_.max_rows);
        const BufferId scores = add_rows("scores", Role::scratch, spans, head.outputs);
        const BufferId chances = add_rows("chances", Role::scratch, spans, head.outputs);
        add_step("select", {kernel_select, domain_spans, 1, 1},
                 {reads(page::spans), reads(first_logit_rows), reads(page::options), reads(logits),
                  reads(normalizers), writes(scores), writes(chances), writes(page::states),
                  writes(page::tokens), writes(page::results), writes(page::control)});
        return std::move(plan_);
    }

private:
    void add_layer(std::size_t index) {
        using namespace kernels;
        const model::Layer& layer = network_.layers[index];
        const std::string name = "layer" + std::to_string(index) + ".";
        const BufferId cache =
            add_buffer(name + "cache", Role::cache, layout_.kv_blocks * layout_.kv_block_bytes());
        const std::uint32_t qkv_stride = stride_of(layer.qkv[0].outputs);

        add_norm(name + "attention_norm", layer.attention_norm);
        add_linear(name + "qkv", layer.qkv[0], normed_, qkv_, output_store);
        add_step(
            name + "store_kv",
            {kernel_store_kv, domain_, 64, shape_.kv_heads, qkv_stride, 0, 0, layout_.kv_blocks},
            {reads(rows_), reads(page::tables), reads(qkv_), writes(cache)});

        // Once the last keys and values are stored, only the rows that need logits matter.
        const bool last = index + 1 == network_.layers.size();
        if (last) domain_ = domain_logit_rows;
        add_step(
            name + "attention",
            {kernel_attention, last ? domain_logit_tiles : domain_tiles,
             layout_.team == 1 ? 4U : 1U, shape_.heads, qkv_stride,
             stride_of(layer.attention_out.inputs), 0, layout_.kv_blocks, layer.attention_scale},
            {reads(rows_), reads(tiles_), reads(page::tables), reads(qkv_), reads(cache),
             writes(attended_)});
        add_linear(name + "attention_out", layer.attention_out, attended_, residual_, output_add);

        add_norm(name + "feed_forward_norm", layer.feed_forward_norm);
        add_linear(name + "up", layer.up, normed_, inner_, output_gelu);
        add_linear(name + "down", layer.down, inner_, residual_, output_add);
    }

    void add_norm(const std::string& name, const model::Norm& norm,
                  Balance balance = Balance::none) {
        const BufferId gain = add_vector(norm.gain, {0, norm.gain, shape_.width, 0, balance});
        const BufferId bias = add_vector(norm.bias, {0, norm.bias, shape_.width, 0, balance});
        kernels::StepShape shape = row_shape(kernels::kernel_norm, shape_.width);
        shape.scale = shape_.norm_epsilon;
        add_step(name, shape, {reads(residual_), reads(gain), reads(bias), writes(normed_)});
    }

    void add_linear(const std::string& name, const model::Linear& linear, BufferId in, BufferId out,
                    std::uint32_t output) {
        const BufferId matrix = add_matrix(linear, layout_.weights.coil, Balance::none);
        add_product(name, kernels::kernel_matmul, linear, matrix, in, out, output);
    }

    void add_product(const std::string& name, std::uint32_t kernel_id, const model::Linear& linear,
                     BufferId matrix, BufferId in, BufferId out, std::uint32_t output) {
        if (layout_.weights.coil.quantized) {
            add_step(name + "_quantize", row_shape(kernels::kernel_quantize, linear.inputs),
                     {reads(in), writes(quantized_)});
            in = quantized_;
        }
        const BufferId bias = add_vector(name + ".bias", {0, linear.bias, linear.outputs});
        const std::uint32_t item_columns = layout_.team == 1 ? kernels::panel_columns : 16;
        add_step(name,
                 {kernel_id, domain_, layout_.matmul_rows, stride_of(linear.outputs) / item_columns,
                  stride_of(linear.inputs), stride_of(linear.outputs), output},
                 {reads(in), reads(matrix), reads(bias), writes(out)});
    }

    /// For a step that treats each row by itself.
    kernels::StepShape row_shape(std::uint32_t kernel_id, std::size_t size) const {
        return {kernel_id, domain_,         layout_.team == 1 ? 4U : 1U,
                1,         stride_of(size), stride_of(size)};
    }

    void add_step(std::string name, const kernels::StepShape& shape,
                  std::vector<Operand> operands) {
        operands.insert(operands.begin(), reads(batch_));
        plan_.steps.push_back({std::move(name), shape, std::move(operands)});
    }

    BufferId add_buffer(std::string name, Role role, std::size_t bytes) {
        plan_.buffers.push_back({std::move(name), role, bytes});
        return static_cast<BufferId>(plan_.buffers.size() - 1);
    }

    BufferId add_rows(std::string name, Role role, std::size_t rows, std::size_t size) {
        return add_buffer(std::move(name), role, rows * stride_of(size) * sizeof(float));
    }

    BufferId add_matrix(const model::Linear& matrix, model::MatrixFormat format, Balance balance) {
        const BufferId buffer =
            add_buffer(matrix.weights, Role::weights, model::matrix_bytes(format, matrix));
        plan_.matrices.push_back({buffer, matrix, format, balance});
        return buffer;
    }

    BufferId add_vector(std::string name, VectorSource source) {
        source.buffer = add_rows(std::move(name), Role::weights, 1, source.size);
        plan_.vectors.push_back(std::move(source));
        return plan_.vectors.back().buffer;
    }

    const model::Network& network_;
    const Layout& layout_;
    const model::Shape& shape_;
    Plan plan_;
    std::uint32_t domain_ = kernels::domain_rows;
    BufferId batch_, rows_, tiles_, residual_, normed_, qkv_, attended_, inner_, quantized_;
};

}  // namespace

std::size_t Plan::bytes(Role role) const {
    std::size_t total = 0;
    for (const Buffer& buffer : buffers) total += buffer.role == role ? buffer.bytes : 0;
    return total;
}

Plan make_plan(const model::Network& network, const Layout& layout) {
    return PlanBuilder(network, layout).build();
}

std::string_view kernel_name(std::uint32_t kernel_id) {
#define COILD_KERNEL_NAME(name, operands) std::string_view(#name),
    constexpr std::array names{COILD_KERNELS(COILD_KERNEL_NAME)};
    return names.at(kernel_id);
}

}  // namespace coild::pipe
