#pragma once

#include <string>
#include <vector>

#include "pipe/plan/plan.h"

namespace coild::pipe {

inline Operand reads(BufferId buffer) {
    return {buffer, Access::read};
}
inline Operand writes(BufferId buffer) {
    return {buffer, Access::write};
}
inline Operand updates(BufferId buffer) {
    return {buffer, Access::update};
}

/// Adds to a plan, which starts with the pages and the buffer "sizes".
class PlanWriter {
public:
    PlanWriter();

    BufferId add_buffer(Buffer buffer);

    /// A matrix that is already there, as a tied output head is, is not added again.
    BufferId add_matrix(const model::Matrix& matrix, const model::Format& format, Balance balance);

    // Vectors of f32, padded with zeros.
    BufferId add_vector(std::string name, std::size_t size, VectorSource source);
    BufferId add_constant(std::string name, std::size_t size, float value,
                          Balance balance = Balance::none);
    /// Where the model has no such tensor, it is zeros under the name `otherwise`.
    BufferId add_tensor(const std::string& tensor, std::size_t size, std::string otherwise = "",
                        Balance balance = Balance::none);
    /// The biases of a matrix's parts, each element at its output's column.
    BufferId add_biases(std::string name, const model::Matrix& matrix);

    /// Returns the number of a new domain, whose size a step will write.
    std::uint32_t add_domain();

    /// `operands` are the kernel's own.
    Step& add_step(std::string name, const Variant& variant, const kernels::StepParams& params,
                   std::vector<Operand> operands);

    Plan plan;

private:
    BufferId sizes_ = 0;
};

}  // namespace coild::pipe
