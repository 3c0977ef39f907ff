#include "pipe/plan/plan.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace coild::pipe {
namespace {

static_assert(model::panel_columns == kernels::panel_columns);
static_assert(model::block_inputs == kernels::block_inputs);

Operand reads(BufferId buffer) {
    return {buffer, Access::read};
}

Operand writes(BufferId buffer) {
    return {buffer, Access::write};
}

Operand updates(BufferId buffer) {
    return {buffer, Access::update};
}

std::uint32_t stride_of(std::size_t size) {
    return static_cast<std::uint32_t>(model::padded(size));
}

std::uint32_t format_id(const model::MatrixFormat& format) {
    constexpr std::array<std::string_view, 6> names{"f32", "f16", "bf16", "q8", "q6", "q4"};
    static_assert(names.size() == kernels::format_q4 + 1);
    return static_cast<std::uint32_t>(std::ranges::find(names, format.name) - names.begin());
}

class PlanBuilder {
public:
    PlanBuilder(const model::Network& network, const Layout& layout)
        : network_(network),
          layout_(layout),
          shape_(layout.shape),
          multiply_(layout.balanced_head ? Balance::multiply : Balance::none),
          divide_(layout.balanced_head ? Balance::divide : Balance::none) {
        for (const char* name : {"spans", "options", "states", "tokens", "tables", "control",
                                 "results", "embeddings", "automata", "spellings"})
            add_buffer({name, Role::pages});
        const std::size_t rows = layout.max_rows;
        const std::uint32_t queries = shape_.heads * shape_.head_width;
        batch_ = add_buffer({"batch", Role::activations, sizeof(kernels::Batch)});
        rows_ = add_buffer({"rows", Role::scratch, rows * sizeof(kernels::Row)});
        tiles_ = add_buffer({"tiles", Role::scratch, rows * sizeof(kernels::Tile)});
        first_final_rows_ =
            add_buffer({"first_final_rows", Role::scratch, layout.max_tasks * sizeof(int)});
        residual_ = add_rows("residual", Role::activations, rows, shape_.width);
        normed_ = add_rows("normed", Role::activations, rows, shape_.width);
        qkv_ = add_rows("qkv", Role::activations, rows,
                        queries + 2 * shape_.kv_heads * shape_.head_width);
        attended_ = add_rows("attended", Role::activations, rows, queries);
        inner_ = add_rows("inner", Role::activations, rows, shape_.inner);
        const std::size_t row_bytes = stride_of(std::max({shape_.inner, shape_.width, queries})) /
                                      kernels::block_inputs * sizeof(kernels::QuantBlock);
        quantized_ = add_buffer({"quantized", Role::activations, rows * row_bytes,
                                 kernels::format_quant_blocks, row_bytes});
    }

    Plan build() && {
        add_step("gather", {kernels::kernel_gather, kernels::domain_once, 1, 1},
                 {reads(page::spans), reads(page::states), reads(page::tokens), writes(rows_),
                  writes(tiles_), writes(first_final_rows_)});
        plan_.steps.back().operands[0].access = Access::write;  // It makes the Batch.
        const BufferId embedding = add_embed();
        if (!network_.rotary_frequencies.empty()) add_angles();
        for (std::size_t i = 0; i < network_.layers.size(); i++) add_layer(i);
        add_norm("norm", network_.final_norm, divide_);
        add_pool();
        add_choice(embedding);
        return std::move(plan_);
    }

private:
    BufferId add_embed() {
        const bool tied = !network_.output;
        const BufferId embedding = add_matrix({{network_.token_embedding}}, layout_.weights.head,
                                              tied ? multiply_ : Balance::none);
        const BufferId scales =
            add_ones("embed.scales", shape_.width, tied ? divide_ : Balance::none);
        const std::string& table = network_.position_embedding;
        const BufferId positions = add_tensor(
            table, std::size_t{table.empty() ? 1 : network_.shape.context} * shape_.width,
            "embed.positions");
        kernels::StepShape shape = row_shape(kernels::kernel_embed, shape_.width);
        shape.inputs = table.empty() ? 0 : shape_.width;
        add_step(
            "embed", shape,
            {reads(rows_), reads(embedding), reads(scales), reads(positions), writes(residual_)});
        return embedding;
    }

    void add_angles() {
        const std::vector<float>& frequencies = network_.rotary_frequencies;
        turns_ = add_rows("turns", Role::activations, layout_.max_rows, shape_.head_width);
        const BufferId source =
            add_vector("angles.frequencies", frequencies.size(), {.values = frequencies});
        add_step("angles", row_shape(kernels::kernel_angles, shape_.head_width),
                 {reads(rows_), reads(source), writes(turns_)});
    }

    void add_layer(std::size_t index) {
        using namespace kernels;
        const model::Layer& layer = network_.layers[index];
        const std::string name = "layer" + std::to_string(index) + ".";
        const BufferId cache =
            add_buffer({name + "cache", Role::cache, layout_.kv_blocks * layout_.kv_block_bytes()});
        const model::Matrix qkv{layer.qkv};
        const std::uint32_t qkv_stride = stride_of(qkv.outputs());

        add_norm(name + "attention_norm", layer.attention_norm);
        add_linear(name + "qkv", qkv, normed_, qkv_, output_store);
        if (!network_.rotary_frequencies.empty()) add_rotate(name + "rotate", layer, qkv_stride);
        add_step(
            name + "store_kv",
            {kernel_store_kv, domain_, 64, shape_.kv_heads, qkv_stride, 0, 0, layout_.kv_blocks},
            {reads(rows_), reads(page::tables), reads(qkv_), writes(cache)});

        // Once the last keys and values are stored, only the rows that give a result matter.
        const bool last = index + 1 == network_.layers.size();
        if (last) domain_ = domain_final_rows;
        add_step(
            name + "attention",
            {kernel_attention, last ? domain_final_tiles : domain_tiles,
             layout_.team == 1 ? 4U : 1U, shape_.heads, qkv_stride,
             stride_of(layer.attention_out.inputs), 0, layout_.kv_blocks, layer.attention_scale},
            {reads(rows_), reads(tiles_), reads(page::tables), reads(qkv_), reads(cache),
             writes(attended_)});
        add_linear(name + "attention_out", {{layer.attention_out}}, attended_, residual_,
                   output_add);

        add_norm(name + "feed_forward_norm", layer.feed_forward_norm);
        if (layer.gate)
            add_linear(name + "up", {{*layer.gate, layer.up}, true}, normed_, inner_, output_gated);
        else
            add_linear(name + "up", {{layer.up}}, normed_, inner_, output_gelu);
        add_linear(name + "down", {{layer.down}}, inner_, residual_, output_add);
    }

    void add_rotate(const std::string& name, const model::Layer& layer, std::uint32_t qkv_stride) {
        using namespace kernels;
        const bool normed = !layer.query_gain.empty();
        const BufferId query_gain = normed ? add_tensor(layer.query_gain, shape_.head_width)
                                           : add_ones(name + ".gain", shape_.head_width);
        const BufferId key_gain =
            normed ? add_tensor(layer.key_gain, shape_.head_width) : query_gain;
        add_step(name,
                 {kernel_rotate, domain_, layout_.team == 1 ? 64U : 1U,
                  shape_.heads + shape_.kv_heads, stride_of(shape_.head_width), qkv_stride,
                  normed ? rotate_after_norm : rotate_only, 0, shape_.norm_epsilon},
                 {reads(turns_), reads(query_gain), reads(key_gain), updates(qkv_)});
    }

    void add_pool() {
        const BufferId scales = add_ones("pool.scales", shape_.width, multiply_);
        add_step("pool",
                 {kernels::kernel_pool, kernels::domain_spans, 1, 1, stride_of(shape_.width)},
                 {reads(page::spans), reads(first_final_rows_), reads(rows_), reads(page::options),
                  reads(normed_), reads(scales), updates(page::embeddings)});
    }

    /// The steps from the final hidden state to the next token.
    void add_choice(BufferId embedding) {
        using namespace kernels;
        domain_ = domain_logit_rows;
        const model::Matrix head{{network_.output.value_or(network_.token_embedding)}};
        const BufferId logits =
            add_rows("logits", Role::scratch, layout_.max_logit_rows, head.outputs());
        add_product("logit", kernel_logit, head,
                    network_.output ? add_matrix(head, layout_.weights.head, multiply_) : embedding,
                    normed_, logits, output_store);

        const BufferId normalizers =
            add_buffer({"normalizers", Role::scratch, layout_.max_logit_rows * sizeof(Normalizer),
                        format_f32, sizeof(Normalizer)});
        add_step("softmax", {kernel_softmax, domain_, 1, 1, stride_of(head.outputs())},
                 {reads(rows_), reads(page::options), reads(logits), writes(normalizers),
                  writes(page::results)});
        const std::size_t mask_bytes = (layout_.tokens + 31) / 32 * sizeof(std::uint32_t);
        const BufferId masks =
            add_buffer({"masks", Role::scratch, layout_.max_logit_rows * mask_bytes});
        add_step("mask", {kernel_mask, domain_, 1, (layout_.tokens - 1) / mask_item_tokens + 1},
                 {reads(rows_), reads(page::options), reads(page::states), reads(page::tokens),
                  reads(page::automata), reads(page::token_bytes), writes(masks)});
        const std::size_t bytes =
            std::min(layout_.max_tasks, layout_.max_rows) * plan_.buffers[logits].row_bytes;
        const BufferId scores = add_buffer({"scores", Role::scratch, bytes});
        const BufferId chances = add_buffer({"chances", Role::scratch, bytes});
        add_step("select", {kernel_select, domain_spans, 1, 1},
                 {reads(page::spans), reads(first_final_rows_), reads(page::options), reads(logits),
                  reads(normalizers), reads(masks), reads(page::automata), reads(page::token_bytes),
                  writes(scores), writes(chances), updates(page::states), updates(page::tokens),
                  updates(page::results), writes(page::control)});
        add_step("guess", {kernel_draft, domain_spans, 1, 1},
                 {reads(page::spans), reads(page::options), updates(page::states),
                  updates(page::tokens)});
    }

    void add_norm(const std::string& name, const model::Norm& norm,
                  Balance balance = Balance::none) {
        const BufferId gain = add_tensor(norm.gain, shape_.width, "", balance);
        const BufferId bias = add_tensor(norm.bias, shape_.width, name + ".bias", balance);
        kernels::StepShape shape = row_shape(kernels::kernel_norm, shape_.width);
        shape.scale = shape_.norm_epsilon;
        add_step(name, shape, {reads(residual_), reads(gain), reads(bias), writes(normed_)});
    }

    void add_linear(const std::string& name, const model::Matrix& matrix, BufferId in, BufferId out,
                    std::uint32_t mode) {
        const BufferId weights = add_matrix(matrix, layout_.weights.coil, Balance::none);
        add_product(name, kernels::kernel_matmul, matrix, weights, in, out, mode);
    }

    void add_product(const std::string& name, std::uint32_t kernel_id, const model::Matrix& matrix,
                     BufferId weights, BufferId in, BufferId out, std::uint32_t mode) {
        if (layout_.weights.coil.quantized) {
            add_step(name + "_quantize", row_shape(kernels::kernel_quantize, matrix.inputs()),
                     {reads(in), writes(quantized_)});
            in = quantized_;
        }
        VectorSource biases;
        for (std::size_t i = 0; i < matrix.parts.size(); i++) {
            const model::Linear& part = matrix.parts[i];
            const std::size_t first = matrix.column_of(i, 0), step = matrix.column_of(i, 1) - first;
            if (!part.bias.empty()) biases.parts.push_back({part.bias, part.outputs, first, step});
        }
        const BufferId bias = add_vector(name + ".bias", matrix.outputs(), std::move(biases));
        const std::uint32_t item_columns = layout_.team == 1 ? kernels::panel_columns : 16;
        add_step(name,
                 {kernel_id, domain_, layout_.matmul_rows,
                  stride_of(matrix.outputs()) / item_columns, stride_of(matrix.inputs()),
                  stride_of(plan_.buffers[out].row_bytes / sizeof(float)), mode},
                 {reads(in), reads(weights), reads(bias),
                  mode == kernels::output_add ? updates(out) : writes(out)});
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

    BufferId add_buffer(Buffer buffer) {
        plan_.buffers.push_back(std::move(buffer));
        return static_cast<BufferId>(plan_.buffers.size() - 1);
    }

    BufferId add_rows(std::string name, Role role, std::size_t rows, std::size_t size) {
        const std::size_t row_bytes = stride_of(size) * sizeof(float);
        return add_buffer(
            {std::move(name), role, rows * row_bytes, kernels::format_f32, row_bytes});
    }

    BufferId add_matrix(const model::Matrix& matrix, model::MatrixFormat format, Balance balance) {
        std::string name;
        for (const model::Linear& part : matrix.parts)
            name.append(name.empty() ? "" : "+").append(part.weights);
        const BufferId buffer = add_buffer(
            {name, Role::weights, model::matrix_bytes(format, matrix), format_id(format)});
        plan_.matrices.push_back({buffer, matrix, format, balance});
        return buffer;
    }

    BufferId add_vector(std::string name, std::size_t size, VectorSource source) {
        source.buffer = add_buffer({std::move(name), Role::weights,
                                    model::padded(size) * sizeof(float), kernels::format_f32});
        plan_.vectors.push_back(std::move(source));
        return plan_.vectors.back().buffer;
    }

    /// Where the model has no such tensor, it is zeros under the name `otherwise`.
    BufferId add_tensor(const std::string& tensor, std::size_t size, std::string otherwise = "",
                        Balance balance = Balance::none) {
        if (tensor.empty()) return add_vector(std::move(otherwise), size, {});
        return add_vector(tensor, size, {.parts = {{tensor, size}}, .balance = balance});
    }

    BufferId add_ones(std::string name, std::size_t size, Balance balance = Balance::none) {
        return add_vector(std::move(name), size,
                          {.values = std::vector<float>(size, 1), .balance = balance});
    }

    const model::Network& network_;
    const Layout& layout_;
    const model::Shape& shape_;
    Balance multiply_, divide_;
    Plan plan_;
    std::uint32_t domain_ = kernels::domain_rows;
    BufferId batch_, rows_, tiles_, first_final_rows_, turns_ = 0;
    BufferId residual_, normed_, qkv_, attended_, inner_, quantized_;
};

}  // namespace

std::size_t Plan::bytes(std::optional<Role> role) const {
    std::size_t total = 0;
    for (const Buffer& buffer : buffers) total += !role || buffer.role == role ? buffer.bytes : 0;
    return total;
}

BufferId Plan::buffer_named(std::string_view name) const {
    const auto found = std::ranges::find(buffers, name, &Buffer::name);
    if (found == buffers.end())
        throw std::out_of_range("The plan has no buffer " + std::string(name) + ".");
    return static_cast<BufferId>(found - buffers.begin());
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
