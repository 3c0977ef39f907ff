// What the compiler's passes work on: a list of instructions, each of which becomes a step.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kernels/abi/steps.h"
#include "model/graph/operations.h"
#include "model/weights/panels.h"

namespace coild::pipe::code {

/// What an instruction does to its sums before it writes them. In the mode `output_add`, its last
/// input is the rows that it adds to, and it overwrites them.
struct Epilogue {
    float scale = 1;
    std::uint32_t mode = kernels::output_store;
    float limit = 0;  ///< For `output_clamped_gated` and `output_capped`.
};

// The kinds of instruction. A comment that starts with a list gives the inputs.

struct Embed {
    model::op::Embed tensors;
    const model::Format* format = nullptr;
    std::uint32_t context = 0;  ///< The rows of the table of positions.
    float scale = 1;
    bool balanced = false;
};

/// The cosines and sines of each row's rotary angles.
struct Angles {
    model::op::Rotate rotary;
};

struct Norm {
    model::op::Norm tensors;
    bool balanced = false;
};

struct Quantize {
    bool superblocks = false;
    std::uint32_t parts = 1;  ///< A row has one for each expert that reads its own.

    bool operator==(const Quantize&) const = default;
};

/// The first half of the adapters of the product that reads it.
struct Shrink {};

/// (rows), or with adapters (rows, their Shrink), or for a stack of experts (rows, sorted pairs).
struct Product {
    model::Matrix matrix;
    const model::Format* format = nullptr;
    Epilogue epilogue;
    bool is_output_head = false;
    bool balanced = false;
};

/// (a), or (a, b).
struct Elementwise {
    std::uint32_t mode = kernels::each_scale;
    float scale = 1;
    std::uint32_t run = 0;  ///< For `each_alternate_runs`.
    std::string tensor;     ///< Unless empty, b is this one number.
};

/// (rows, angles). It overwrites the rows.
struct Rotate {
    std::uint32_t head_width = 0;
    /// The RMS norms that come first, if any: one for all heads, or one for the first
    /// `query_heads` and one for the rest.
    std::vector<model::op::Norm> norms;
    std::uint32_t query_heads = 0;
};

/// (keys, values). Its result is the layer's cache.
struct StoreKv {
    model::op::Attend sizes;
};

/// (queries, cache)
struct Attention {
    model::op::Attend sizes;
};

struct Route {
    model::op::Route sizes;
};

/// (routes). Its result is the cycle's pairs of a row and an expert, sorted by expert.
struct SortPairs {
    model::op::Route sizes;
};

/// (the pairs' results, routes)
struct Combine {
    model::op::Route sizes;
    Epilogue epilogue;
};

/// (the final hidden state). It adds to the tasks' embeddings.
struct Pool {
    bool balanced = false;
};

/// (logits). It stands for all the steps that choose the next token. In an encoder, no row has
/// logits, and all that they do is end its tasks.
struct Sample {};

struct Convolve {
    model::op::Convolve filter;
};

/// (queries, keys and values; b; a)
struct DeltaRule {
    model::op::DeltaRule rule;
};

using Kind =
    std::variant<Embed, Angles, Norm, Quantize, Product, Elementwise, Rotate, StoreKv, Attention,
                 Route, SortPairs, Combine, Pool, Sample, Convolve, DeltaRule, Shrink>;

struct Instruction;

/// Some consecutive elements of each row of an instruction's result.
struct View {
    Instruction* source = nullptr;
    std::uint32_t first = 0;
    std::uint32_t width = 0;

    bool operator==(const View&) const = default;
};

struct Instruction {
    Kind kind;
    std::vector<View> inputs;  ///< Change them through Code, which keeps `users` in step.
    std::uint32_t width = 0;   ///< Of its result's rows, or 0 if its result is not rows.
    std::optional<std::uint32_t> layer;

    std::vector<Instruction*> users;  ///< One for each input that is a view of its result.
    std::size_t order = 0;            ///< It never falls along the list.

    // The later passes fill these in.
    std::uint32_t rows = kernels::domain_rows;  ///< The domain of the rows that it must compute.
    std::string name;
    std::size_t buffer = 0;          ///< In Code::buffers, if its result is rows.
    std::uint32_t first_column = 0;  ///< Where its result starts in that buffer's rows.

    template <typename T>
    T* as() {
        return std::get_if<T>(&kind);
    }
    template <typename T>
    const T* as() const {
        return std::get_if<T>(&kind);
    }

    View result() { return {this, 0, width}; }

    /// Null unless it is a Product or a Combine.
    Epilogue* epilogue();

    /// The input that its result takes the place of, if there is one.
    std::optional<View> overwritten() const;

    /// Whether its kernel can read rows that start anywhere and are not padded.
    bool takes_slices() const;
};

/// Memory for rows of activations.
struct RowBuffer {
    std::string name;
    std::uint32_t width = 0;
    std::optional<Quantize> quantized;
    std::uint32_t rows = kernels::domain_rows;  ///< The largest domain that it holds.
    bool holds_logits = false;
};

/// Instructions point at each other, so code can be moved but not copied.
class Code {
public:
    Code() = default;
    Code(Code&&) = default;
    Code& operator=(Code&&) = default;

    auto begin() { return list_.begin(); }
    auto end() { return list_.end(); }
    auto begin() const { return list_.begin(); }
    auto end() const { return list_.end(); }
    auto rbegin() { return list_.rbegin(); }
    auto rend() { return list_.rend(); }

    Instruction& append(Instruction instruction);

    /// Puts an instruction of this kind between `user` and one of its inputs.
    Instruction& interpose(Kind kind, Instruction& user, std::size_t input);

    /// `input` may be one past the last, which adds an input.
    void set_input(Instruction& user, std::size_t input, View view);

    /// Makes those who read `old` read `view` instead, and drops `old`. It stays in the list, with
    /// no inputs and no users, until sweep().
    void replace(Instruction& old, View view);
    void drop(Instruction& instruction);
    void sweep();

    std::vector<RowBuffer> buffers;

private:
    std::list<Instruction> list_;
};

/// Whether the view is all of a buffer's padded rows.
bool is_whole(View view);

/// Whether every instruction that reads any of `view`, other than `except`, runs before `order`.
bool is_dead_from(View view, std::size_t order, const Instruction& except);

/// The instruction that makes `view`, if the view is all of its result and nobody else reads that.
Instruction* exclusive_source(View view);

}  // namespace coild::pipe::code
