// A model's cycle as data. Running, profiling and tuning it need no knowledge of the model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/abi/steps.h"
#include "model/weights/panels.h"
#include "pipe/api/state_part.h"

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
    adapters,
};

struct Buffer {
    std::string name;
    Role role = Role::pages;
    std::size_t bytes = 0;
    /// The id of its format, or one of the other kinds of content in kernels/abi/steps.h.
    std::uint32_t content = kernels::content_integers;
    /// Set if it has a row for each row of the batch, which follows from that row's tokens alone.
    std::size_t row_bytes = 0;

    // For a model that is split over devices.
    bool is_elsewhere = false;  ///< Whether this plan's device has no use for it.
    bool is_copy = false;       ///< Whether it repeats weights that another device needs too.
};

enum class Access { read, write, update };

struct Operand {
    BufferId buffer = 0;
    Access access = Access::read;
    std::size_t offset_bytes = 0;
};

/// A kernel, compiled with a format and a head width as constants if it has use for them.
struct Variant {
    std::uint32_t kernel_id = 0;
    const model::Format* format = nullptr;
    std::uint32_t head_width = 0;
    const model::Format* second_format = nullptr;

    /// Such as "norm", "matmul_q8" or "attention_64".
    std::string name() const;
    bool operator==(const Variant&) const = default;
};

struct Step {
    std::string name;  ///< Such as "layer3.qkv".
    kernels::StepParams params{};
    std::vector<Operand> operands;  ///< The buffer "sizes", and then the kernel's own.
    std::optional<std::uint32_t> layer;

    bool uses(BufferId buffer) const;
};

/// Other steps that give the same bits as a plan's own, and are quicker on a GPU for a cycle with
/// up to `most_rows` rows.
struct Shortcut {
    std::uint32_t most_rows = 0;
    std::vector<Step> steps;
};

/// What a balanced output head (see model/weights/balance.h) does to a buffer of weights.
enum class Balance { none, multiply, divide };

/// Where a buffer of weights comes from.
struct MatrixSource {
    BufferId buffer = 0;
    model::Matrix matrix;
    const model::Format* format = nullptr;
    Balance balance = Balance::none;
};

/// `size` of a tensor's elements, after `skipped`. The ith goes to element `first + i * step` of a
/// vector.
struct VectorPart {
    std::string tensor;
    std::size_t size = 0, first = 0, step = 1, skipped = 0;
};

struct VectorSource {
    BufferId buffer = 0;
    std::vector<VectorPart> parts;
    std::vector<float> values;  ///< Its first elements, before the parts are laid over them.
    Balance balance = Balance::none;
};

/// A buffer that has one part of a kind for each of `count` ids. A part is `pieces` pieces, which
/// lie on shelves as the heads of KV blocks do.
struct StateBuffer {
    BufferId buffer = 0;
    StateKind kind = StateKind::full;
    std::uint32_t count = 0, pieces = 1;
    std::size_t piece_bytes = 0;
};

struct Plan {
    std::vector<Buffer> buffers;
    std::vector<Step> steps;
    std::vector<Shortcut> shortcuts;  ///< Those for the fewest rows first.
    std::vector<MatrixSource> matrices;
    std::vector<VectorSource> vectors;
    std::vector<MatrixSource> adapted;  ///< Each is the buffer of a matrix's adapters.
    std::vector<StateBuffer> states;
    std::vector<Variant> variants;  ///< All that the program must hold, the audit's too.
    std::string balance_gain;       ///< The norm's gain that balancing uses, if there is any.

    /// The size of this device's buffers: those that have this role, or else all.
    std::size_t bytes(std::optional<Role> role = {}) const;

    /// Throws std::out_of_range if there is no such buffer.
    BufferId buffer_named(std::string_view name) const;

    /// Makes the program hold a variant, even if no step runs it.
    void add_variant(const Variant& variant);

    /// `params`, set to run one of `variants`. Throws std::out_of_range if it is none of them.
    kernels::StepParams with_variant(const Variant& variant, kernels::StepParams params) const;
};

std::string_view kernel_name(std::uint32_t kernel_id);
std::uint32_t operand_count(std::uint32_t kernel_id);

}  // namespace coild::pipe
