// How a step of the plan is described to the device. Both C++ and OpenCL C include this file.
#ifndef COILD_KERNELS_STEPS_H
#define COILD_KERNELS_STEPS_H

#ifdef __cplusplus
#include <cstdint>
namespace coild::kernels {
using uint = std::uint32_t;
using ulong = std::uint64_t;
#endif

// The registry of kernels: each one's name and the number of its operands.
// clang-format off
#define COILD_KERNELS(X)     \
    X(gather, 8)             \
    X(embed, 7)              \
    X(angles, 3)             \
    X(norm, 4)               \
    X(quantize, 2)           \
    X(matmul, 4)             \
    X(shrink, 4)             \
    X(adapted_matmul, 7)     \
    X(elementwise, 3)        \
    X(rotate, 4)             \
    X(store_kv, 5)           \
    X(attention, 8)          \
    X(merge_ranges, 5)       \
    X(head_norm, 3)          \
    X(convolve, 7)           \
    X(delta_rule, 11)        \
    X(route, 3)              \
    X(sort_pairs, 4)         \
    X(experts, 6)            \
    X(combine, 3)            \
    X(pool, 7)               \
    X(softmax, 5)            \
    X(mask, 7)               \
    X(select, 14)            \
    X(draft, 4)              \
    X(gather_drafts, 8)      \
    X(propose, 8)            \
    X(audit_rows, 2)         \
    X(audit_tensor, 2)       \
    X(audit_cache, 4)        \
    /* These are for GPUs */ \
    X(matvec, 6)             \
    X(matvec_pair, 9)        \
    X(adapted_matvec, 7)     \
    X(experts_matvec, 6)     \
    X(rotate_and_store, 8)   \
    X(logit_peaks, 2)        \
    X(logit_sums, 3)         \
    X(finish_softmax, 7)
// clang-format on

#define COILD_KERNEL_ID(name, operands) kernel_##name,
enum { COILD_KERNELS(COILD_KERNEL_ID) kernel_count };

enum {
    max_operands = 16,
    max_buffers = 16,    ///< In one launch.
    panel_columns = 64,  ///< Every row of activations is padded with zeros to a multiple of this.
    block_inputs = 32,   ///< How many inputs share a scale in the simpler quantised formats.
    /// Every long sum is cut into segments of this many terms, which are added up in order.
    segment_inputs = 256,
    segment_blocks = segment_inputs / block_inputs,
    range_positions = 256,  ///< The segments of attention.
    matrix_unit_rows = 16,  ///< A product may read its quantised rows in groups of this many.
    counter_words = 16,     ///< A counter of a fused launch has a cache line to itself.
    max_shares = 16,  ///< A fused step has a counter for each share of its items, and one more.
    max_taps = 5,     ///< Of a convolution.
    convolve_item_width = 256,  ///< The part of a row in one work item of `convolve`.
    mask_item_tokens = 8192,    ///< The part of the vocabulary in one work item of `mask`.
    logit_item_tokens = 8192,   ///< The same for `logit_peaks` and `logit_sums`.
    chunk_words = 84,           ///< The local memory that a GPU's product has for a row's segment.
};

/// What a step ranges over. `gather` writes each domain's size in this cycle into the buffer
/// "sizes". The rows that need logits come first, then the others that need the final hidden state,
/// then the rest; tiles are in the same order. From `domain_count` on, each mixture of experts has
/// a domain of its own: the groups that its `sort_pairs` step makes.
enum {
    domain_once,
    domain_spans,
    domain_rows,
    domain_final_rows,
    domain_logit_rows,
    domain_tiles,
    domain_final_tiles,
    domain_split_tiles,
    domain_count,
};

/// The modes of a matrix product: what it does with its sums. A gated one has a gate in each even
/// column, and stores the SiLU or the GELU of that times the next column, or gpt-oss's form of it.
enum {
    output_store,
    output_gelu,
    output_gelu_erf,
    output_add,
    output_capped,
    output_gated,
    output_gelu_gated,
    output_clamped_gated
};

/// What `matvec` does to its input first. A quantised matrix then rounds it too, unless it is
/// ready.
enum { prologue_ready, prologue_plain, prologue_rms, prologue_centred };

/// The modes of `attention` and `merge_ranges`. `gather` has the first or the last.
enum { attention_plain, attention_with_sinks, attention_to_all };

/// The modes of `elementwise`.
enum {
    each_add,
    each_multiply,
    each_scale,
    each_silu,
    each_gelu,
    each_gelu_erf,
    each_tanh,
    each_sigmoid,
    each_times_first,
    each_alternate_runs,
    each_soft_cap
};

/// The modes of `convolve`.
enum { convolve_plain, convolve_with_silu };

/// The modes of `delta_rule`; see op::DeltaRule::converted.
enum { delta_published, delta_converted };

/// The modes of `embed`.
enum { embed_plain, embed_with_types };

/// The modes of `norm`.
enum { norm_rms, norm_centred };

/// The modes of `quantize`: to QuantBlocks or to QuantSuperblock.
enum { quantize_blocks, quantize_superblocks };

/// The modes of `rotate`.
enum { rotate_only, rotate_after_norm };

/// The modes of `audit_cache`: which of a task's positions it covers for a row.
enum { cover_own, cover_all };

/// What a buffer holds is the number of a format in model/quant/format.h, or one of these.
enum { content_quant_superblocks = 253, content_quant_blocks = 254, content_integers = 255 };

/// What a step's kernel is told. A step is cut into work items, each `group` members of its domain
/// by one of its columns.
struct StepParams {
    uint kernel_id;
    uint variant;  ///< Its number in the program.
    uint domain;
    uint row_domain;  ///< The rows that the domain's members stand for.
    uint group;
    uint columns;
    uint mode;
    float scale;        ///< A norm's epsilon, or the factor of a product or of attention's scores.
    float gain_offset;  ///< What a norm adds to its gains.
    float limit;        ///< Where `output_clamped_gated` clamps, or the cap of `output_capped`.

    uint width;          ///< The length of a row without its padding.
    uint inputs;         ///< From one row that it reads to the next, in floats.
    uint second_inputs;  ///< The same for a second operand.
    uint outputs;        ///< The same for the rows that it writes.
    uint format;         ///< Of its matrix, or of the buffer that it audits.

    uint context;  ///< How many positions a slot has room for.
    uint heads;
    uint kv_heads;
    uint turned;     ///< How many of a head's elements are rotated.
    uint window;     ///< How many positions a row sees, or 0 for all up to its own.
    uint table;      ///< Which of a slot's tables of blocks is the cache's.
    uint kv_blocks;  ///< How many blocks the cache has.
    uint pieces;     ///< How many tiles `gather` may cut long rows into, to keep the device busy.

    uint follows_host;  ///< Whether `gather` takes positions from the spans; see Span::position.

    uint item_columns;  ///< How many of a matrix's columns `matvec` takes at a time.
    uint prologue;
    uint norm_width;
    float epsilon;
    uint first_items;  ///< How many of the items of `matvec_pair` belong to its first product.
    uint second_width, second_outputs;

    uint taps;
    uint key_width;     ///< Of the delta rule's heads.
    uint run;           ///< For `each_alternate_runs`.
    uint third_inputs;  ///< As `second_inputs`.

    uint experts;
    uint chosen;           ///< How many of them each row has.
    uint pairs_per_input;  ///< `chosen` if a row's experts all read the same input, and else 1.
    uint groups_domain;    ///< The domain that `sort_pairs` makes.

    uint adapter_bits;  ///< Of an element of the adapters' matrices: 16 or 32.

    uint max_rows;    ///< Of a pass of a draft model.
    uint max_length;  ///< That model's own context.
    float pass_cost;  ///< The time of such a pass, in cycles with one row.
    float row_cost;   ///< What a second row adds to such a cycle.

    uint entry;     ///< An audit step's first entry in the log.
    uint log_rows;  ///< How many rows the log has room for.
};

/// Operand i is `offsets[i]` bytes into the launch's buffer number `buffers[i]`. Operand 0 is
/// always the buffer "sizes", and the kernel's own follow.
struct StepEntry {
    struct StepParams params;
    uint buffers[max_operands];
    ulong offsets[max_operands];
};

struct Row {
    uint slot;
    uint position;
    int token;
    int next_token;  ///< -1 when it is still to be chosen.
    uint result;
    uint adapter;
};

/// The buffer of a product's adapters starts with one of these for each adapter's number. The parts
/// of a joined product have their ranks side by side. Offsets count from the start of the buffer,
/// in units of `adapter_unit_bytes`.
struct AdapterEntry {
    uint ranks;   ///< 0 if the adapter leaves this product alone.
    uint shrink;  ///< A, as [ranks / shrink_ranks][inputs / 16][shrink_ranks][16].
    uint panels;  ///< An AdapterPanel for each panel of the product.
    uint unused;
};

/// One panel's columns of B, as [ranks][panel_columns], with the adapter's scale in them. Even and
/// odd columns each have a first rank, since a gated product interleaves two matrices.
struct AdapterPanel {
    uint expand;
    uint ranks;
    uint first_even, first_odd;
};

enum { adapter_unit_bytes = 128, shrink_ranks = 4 };

/// Consecutive rows of one task, within one range of positions, which attention takes together. A
/// long one may be split into pieces that each attend to some of the ranges. Those leave a partial
/// result for each range and row, and `merge_ranges` adds them up.
struct Tile {
    uint first;
    uint rows;
    uint first_range, end_range;
    int partials;  ///< The place of the partial results of range 0, or -1 if it is not split.
    uint last;     ///< The last position that any of its rows sees.
    uint slot;
};

/// A span's rows in the order of their positions, for the steps with a recurrent state. Those that
/// need no result lie apart from the others, and draft rows come last.
struct Walk {
    uint settled;   ///< The state has taken in this many positions. Any more were accepted drafts.
    uint position;  ///< Of the first row.
    uint rows;      ///< Without the drafts. It is 0 for a task that has finished.
    uint drafts;
    uint plain_rows, first_plain_row, first_final_row;
};

/// There is room for the partial results of this many rows that each see a whole context.
enum { split_rows = 8 };

/// A pair is a row and one of its experts, and has the number row * chosen + rank. A group is a run
/// of the sorted pairs that all have one expert.
struct ExpertGroup {
    uint expert;
    uint first;
    uint count;
};

/// log p(token) = (logit - highest) - log_sum. A non-finite logit makes `log_sum` NaN.
struct Normalizer {
    float highest;
    float log_sum;
};

/// What `logit_peaks` finds in its part of a row: the best token, and the highest logit, which may
/// be that of a row of the vocabulary without a token.
struct Peak {
    float score;
    int token;
    float highest;
};

/// A segment of activations as the formats with blocks of 32 take it. A value is its block's scale
/// times its quant.
struct QuantBlocks {
    int quants[segment_inputs / 4];  ///< Four signed bytes each.
    float scales[segment_blocks];
    int sums[segment_blocks];  ///< Of the quants.
};

/// The same for the formats with superblocks, in as many bytes.
struct QuantSuperblock {
    int quants[segment_inputs / 4];
    float scale;
    int unused[3];
    int sums_of_32[segment_inputs / 32 / 2];  ///< Two shorts each.
    int sums_of_16[segment_inputs / 16 / 2];
};

/// Two sums over a buffer's words, each mixed with its index, so that parts can simply be added.
struct Checksum {
    uint low, high;
    uint non_finite;  ///< How many of its floats are NaN or infinite.
};

// Adds a word, or a vector of words, to the two sums. Every line can be undone, so a change of one
// word always shows; none is linear, so swapped and doubled words do too.
#define COILD_ADD_WORD(type, low, high, word, index) \
    {                                                \
        type mixed = (word) ^ (index)*0x9e3779b1U;   \
        mixed = (mixed ^ mixed >> 16) * 0x85ebca6bU; \
        mixed ^= mixed >> 13;                        \
        (low) += mixed;                              \
        mixed = (mixed + (index)) * 0xc2b2ae35U;     \
        (high) += mixed ^ mixed >> 16;               \
    }

#ifdef __cplusplus
}  // namespace coild::kernels
#endif
#endif
