// A model's cycle as data. Running, profiling and tuning it need no knowledge of the model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/abi/steps.h"
#include "model/graph/network.h"
#include "model/weights/panels.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

using BufferId = std::uint32_t;

/// The buffers that host and device exchange. They are the first of every plan.
namespace page {
enum : BufferId {
    spans,
    options,
    states,
    tokens,
    tables,
    control,
    results,
    embeddings,
    automata,
    token_bytes,
    count
};
}

enum class Role {
    pages,
    weights,
    activations,  ///< Zeroed at the start, as their padding must be.
    scratch,      ///< Always written before they are read.
    cache,
};

struct Buffer {
    std::string name;
    Role role = Role::pages;
    std::size_t bytes = 0;
    std::uint32_t format = kernels::format_integers;
    /// Set if it has a row for each row of the batch, which follows from that row's tokens alone.
    /// Rows of quantised activations are as long as the step that uses them says.
    std::size_t row_bytes = 0;
};

enum class Access { read, write, update };

struct Operand {
    BufferId buffer = 0;
    Access access = Access::read;
};

struct Step {
    std::string name;  ///< Such as "layer3.qkv".
    kernels::StepShape shape{};
    std::vector<Operand> operands;  ///< In the kernel's order; the Batch is first.
};

/// A quantised head is balanced: each of its inputs' weights are multiplied by a factor, and what
/// feeds it or reads it is divided by the same.
enum class Balance { none, multiply, divide };

/// Where a buffer of weights comes from.
struct MatrixSource {
    BufferId buffer = 0;
    model::Matrix matrix;
    model::MatrixFormat format;
    Balance balance = Balance::none;
};

/// A tensor whose element i goes to element `first + i * step` of a vector.
struct VectorPart {
    std::string tensor;
    std::size_t size = 0, first = 0, step = 1;
};

struct VectorSource {
    BufferId buffer = 0;
    std::vector<VectorPart> parts;
    std::vector<float> values;  ///< Its first elements, before the parts are laid over them.
    Balance balance = Balance::none;
};

struct Plan {
    std::vector<Buffer> buffers;
    std::vector<Step> steps;
    std::vector<MatrixSource> matrices;
    std::vector<VectorSource> vectors;

    /// Of the buffers that have this role, or else of all.
    std::size_t bytes(std::optional<Role> role = {}) const;

    /// Throws std::out_of_range if there is no such buffer.
    BufferId buffer_named(std::string_view name) const;
};

Plan make_plan(const model::Network& network, const Layout& layout);

std::string_view kernel_name(std::uint32_t kernel_id);

}  // namespace coild::pipe
