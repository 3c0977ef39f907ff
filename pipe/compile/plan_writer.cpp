#include "pipe/compile/plan_writer.h"

#include <algorithm>
#include <stdexcept>

namespace coild::pipe {

PlanWriter::PlanWriter() {
    for (const char* name : {"spans", "options", "states", "tokens", "tables", "control", "results",
                             "embeddings", "automata", "token_bytes"})
        add_buffer({name, Role::pages});
    sizes_ =
        add_buffer({"sizes", Role::activations, kernels::domain_count * sizeof(std::uint32_t)});
}

BufferId PlanWriter::add_buffer(Buffer buffer) {
    plan.buffers.push_back(std::move(buffer));
    return static_cast<BufferId>(plan.buffers.size() - 1);
}

BufferId PlanWriter::add_matrix(const model::Matrix& matrix, const model::Format& format,
                                Balance balance) {
    std::string name;
    for (const model::op::Linear& part : matrix.parts)
        name.append(name.empty() ? "" : "+").append(part.weights);
    for (const MatrixSource& source : plan.matrices)
        if (plan.buffers[source.buffer].name == name) return source.buffer;
    const BufferId buffer = add_buffer({name, Role::weights, matrix.bytes(format), format.id()});
    plan.matrices.push_back({buffer, matrix, &format, balance});
    return buffer;
}

BufferId PlanWriter::add_vector(std::string name, std::size_t size, VectorSource source) {
    source.buffer = add_buffer({std::move(name), Role::weights, model::padded(size) * sizeof(float),
                                model::format_named("f32").id()});
    return plan.vectors.emplace_back(std::move(source)).buffer;
}

BufferId PlanWriter::add_constant(std::string name, std::size_t size, float value,
                                  Balance balance) {
    return add_vector(std::move(name), size,
                      {.values = std::vector<float>(size, value), .balance = balance});
}

BufferId PlanWriter::add_tensor(const std::string& tensor, std::size_t size, std::string otherwise,
                                Balance balance) {
    if (tensor.empty()) return add_vector(std::move(otherwise), size, {});
    return add_vector(tensor, size, {.parts = {{tensor, size}}, .balance = balance});
}

BufferId PlanWriter::add_biases(std::string name, const model::Matrix& matrix) {
    VectorSource biases;
    const std::size_t stride = model::padded(matrix.outputs());
    const std::size_t copies = matrix.parts.front().bias.empty() ? 1 : matrix.copies();
    for (std::size_t expert = 0; expert < copies; expert++) {
        for (const auto& [part, first_output, outputs, first_column, step] : matrix.strands()) {
            if (part->bias.empty()) continue;
            biases.parts.push_back({part->bias, outputs, expert * stride + first_column, step,
                                    expert * part->outputs + first_output});
        }
    }
    return add_vector(std::move(name), copies * stride, std::move(biases));
}

std::uint32_t PlanWriter::add_domain() {
    std::size_t& bytes = plan.buffers[sizes_].bytes;
    bytes += sizeof(std::uint32_t);
    return static_cast<std::uint32_t>(bytes / sizeof(std::uint32_t) - 1);
}

Step& PlanWriter::add_step(std::string name, const Variant& variant,
                           const kernels::StepParams& params, std::vector<Operand> operands) {
    if (operands.size() != operand_count(variant.kernel_id))
        throw std::logic_error("The step " + name + " has the wrong number of operands.");
    plan.add_variant(variant);
    operands.insert(operands.begin(), reads(sizes_));
    return plan.steps.emplace_back(
        Step{std::move(name), plan.with_variant(variant, params), std::move(operands)});
}

}  // namespace coild::pipe
