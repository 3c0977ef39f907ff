// How a step of the plan is described to the device. Both C++ and OpenCL C include this file.
#ifndef COILD_KERNELS_STEPS_H
#define COILD_KERNELS_STEPS_H

#ifdef __cplusplus
#include <cstdint>
namespace coild::kernels {
using uint = std::uint32_t;
using ulong = std::uint64_t;
#endif

// The registry of kernels: each one's name and the number of its operands after the Batch.
// clang-format off
#define COILD_KERNELS(X) \
    X(gather, 6)         \
    X(embed, 5)          \
    X(norm, 4)           \
    X(quantize, 2)       \
    X(matmul, 4)         \
    X(store_kv, 4)       \
    X(attention, 6)      \
    X(logit, 4)          \
    X(softmax, 5)        \
    X(select, 11)
// clang-format on

#define COILD_KERNEL_ID(name, operands) kernel_##name,
enum { COILD_KERNELS(COILD_KERNEL_ID) kernel_count };

enum {
    max_operands = 12,
    max_buffers = 16,    ///< In one launch.
    panel_columns = 64,  ///< Every row of activations is padded with zeros to a multiple of this.
    block_inputs = 32,   ///< How many inputs share a scale in the quantised formats.
    counter_words = 16,  ///< A counter of a fused launch has a cache line to itself.
    max_shares = 16,     ///< A fused step has a counter for each share of its items, and one more.
};

/// What a step ranges over. The rows that need logits come first, and so do their tiles.
enum {
    domain_once,
    domain_spans,
    domain_rows,
    domain_logit_rows,
    domain_tiles,
    domain_logit_tiles,
    domain_count,
};

/// What a matrix product does with its sums.
enum { output_store, output_gelu, output_add };

/// A step is cut into work items, each `group` members of its domain by one of its columns.
struct StepShape {
    uint kernel_id;
    uint domain;
    uint group;
    uint columns;
    uint inputs;     ///< The padded length of a row that it reads.
    uint outputs;    ///< The padded length of a row that it writes.
    uint output;     ///< Matrix products only.
    uint kv_blocks;  ///< How many blocks the cache has.
    float scale;     ///< The norm's epsilon, or the factor of attention's scores.
    uint unused;
};

/// Operand i is `offsets[i]` bytes into the launch's buffer number `buffers[i]`.
struct StepEntry {
    struct StepShape shape;
    uint buffers[max_operands];
    ulong offsets[max_operands];
};

/// The size of each domain in this cycle, without the rows of tasks that have finished.
struct Batch {
    uint sizes[domain_count];
};

struct Row {
    uint slot;
    uint position;
    int token;
    int next_token;  ///< -1 when it is still to be chosen.
    uint result;
};

/// Consecutive rows of one task, which attention takes together.
struct Tile {
    uint first;
    uint rows;
};

/// log p(token) = (logit - highest) - log_sum. A non-finite logit makes `log_sum` NaN.
struct Normalizer {
    float highest;
    float log_sum;
};

/// Activations as the quantised formats take them: value = scale * quants[i].
struct QuantBlock {
    int quants[block_inputs / 4];  ///< Four signed bytes each.
    float scale;
    int sum;  ///< Of the quants.
};

#ifdef __cplusplus
}  // namespace coild::kernels
#endif
#endif
