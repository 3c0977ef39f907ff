// A model's cycle as data. Running, profiling and tuning it need no knowledge of the model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/steps.h"
#include "model/network.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

using BufferId = std::uint32_t;

/// The buffers that host and device exchange. They are the first of every plan.
namespace page {
enum : BufferId { spans, options, states, tokens, tables, control, results, count };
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
};

struct Operand {
    BufferId buffer = 0;
    bool written = false;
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
    model::Linear matrix;
    model::MatrixFormat format;
    Balance balance = Balance::none;
};

struct VectorSource {
    BufferId buffer = 0;
    std::string tensor;  ///< If empty, every element is `constant`.
    std::size_t size = 0;
    float constant = 0;
    Balance balance = Balance::none;
};

struct Plan {
    std::vector<Buffer> buffers;
    std::vector<Step> steps;
    std::vector<MatrixSource> matrices;
    std::vector<VectorSource> vectors;

    std::size_t bytes(Role role) const;
};

Plan make_plan(const model::Network& network, const Layout& layout);

std::string_view kernel_name(std::uint32_t kernel_id);

}  // namespace coild::pipe
