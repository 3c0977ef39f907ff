// The pages that travel between host and device. Both C++ and OpenCL C include this file, so every
// member is four bytes wide and the two compilers agree on the layout.
#ifndef COILD_KERNELS_PAGES_H
#define COILD_KERNELS_PAGES_H

#ifdef __cplusplus
#include <cstdint>
namespace coild::kernels {
using uchar = std::uint8_t;
using ushort = std::uint16_t;
using uint = std::uint32_t;
#endif

enum {
    max_top_logprobs = 20,
    max_labels = 16,
    max_logit_biases = 1024,
    max_sequence_words = 1024,  ///< The room in a Sequences: a word for each token and length.
    kv_block_tokens = 16,
    shelf_blocks = 32,  ///< The KV blocks whose heads lie side by side; see kernels/lib/kv.cl.
    max_drafts = 15,    ///< The most draft tokens of one task in one cycle.
    max_saves = 3,      ///< The most snapshots of its recurrent state that one task writes.
    control_magic = 0x636f696c,
};

/// A slot has a table of KV blocks for the layers that see all positions, and one for the others.
enum { table_full, table_windowed, slot_tables };

/// Why a task ended on the device.
enum {
    finish_none,
    finish_stop,
    finish_length,
    finish_non_finite,  ///< A logit was NaN or infinite.
    finish_no_token,    ///< The task's options banned every token.
};

/// Which final hidden states make up a task's embedding.
enum { pooling_none, pooling_last, pooling_mean, pooling_first };

/// The format of an automaton's table, as in model/constraint/automaton.h.
enum {
    max_automaton_words = 1 << 19,
    max_automaton_depth = 24,
    automaton_header_words = 256,
    automaton_overrun_byte = 0xFE,
    edge_target_bits = 14,
};
enum { action_refuse, action_move, action_call, action_leave };
enum {
    column_ending,
    column_plain_run,
    column_lower_run,
    column_returns_low,
    column_returns_high,
    column_usual_edge,
    column_edges_low,
    column_edges_high,
    automaton_row_words
};
enum { ending_unfinished, ending_accepting, ending_complete };

/// Where a token's bytes start in the table; they end where the next token's start. The other
/// members let `mask` judge most tokens without reading their bytes.
struct TokenBytes {
    uint start;
    /// The first byte. For a token that starts with a space and goes on, 256 plus the second byte.
    ushort opening;
    uchar plain_size;  ///< Its size if no byte needs escaping in JSON (is_plain), else 255.
    uchar tail_size;   ///< The size after the opening if all of that is a to z, else 255.
};

/// Where an automaton is after the first `tokens` tokens of the output.
struct Cursor {
    uint tokens;
    uint state;
    uint depth;
    uint stack[max_automaton_depth];
};

/// Token sequences, each stored as its length followed by its tokens.
struct Sequences {
    uint size;
    int words[max_sequence_words];
};

/// A task's fixed settings.
struct OptionsPage {
    uint prompt_length;
    uint min_length;  ///< Nothing stops the task while it has this many tokens or fewer.
    uint max_length;
    uint seed_low, seed_high, choice;
    float inverse_temperature;  ///< 0 means greedy.
    uint top_k;                 ///< 0 means no limit.
    float top_p, min_p;
    float repetition_penalty, presence_penalty, frequency_penalty;
    uint constrained;     ///< Whether the task has an automaton. If not, the slot's is stale.
    uint thought_budget;  ///< From this many tokens on, the automaton is offered its overrun byte.
    uint verifies;  ///< Whether the tokens known after the prompt must be the ones that it chooses.
    uint pooling;
    uint unit_length;       ///< Whether the embedding is scaled to length 1.
    uint dimensions;        ///< How many of its elements count for that.
    uint second_type_from;  ///< The position of the first token of type 1.
    uint top_logprobs;
    uint label_count;
    int labels[max_labels];
    uint bias_count;
    int bias_tokens[max_logit_biases];
    float biases[max_logit_biases];
    struct Sequences stops;
    struct Sequences bad_words;
};

/// What a draft model does for a task in the passes at the end of a cycle.
enum { drafting_undecided, drafting_proposes, drafting_catches_up, drafting_rests };

/// How far a draft model has come with a task; see kernels/sampling/draft_model.cl.
struct DraftProgress {
    uint position;  ///< How many of the task's tokens have the draft model's keys and values.
    uint blocks;    ///< How many whole blocks of those have their stamp.
    uint stamp;     ///< That of the last of these blocks.
    uint stage;
    uint proposed;  ///< Whether the task's draft tokens are the draft model's.
    float chance;   ///< That all of them will be accepted.
    float debt;     ///< What it has cost, less what it has saved, in cycles with one row.
};

/// How far a task has come. It lives on the device, since the host's view is some cycles old.
struct TaskProgress {
    uint position;  ///< How many tokens have keys and values in the cache.
    uint length;    ///< How many tokens are known.
    uint finish;
    uint drafts;  ///< How many draft tokens follow the known ones.
    int trust;    ///< Rises if a cycle accepts at least half of its drafts, and otherwise falls.
    struct Cursor cursor;
    uint settled;  ///< `position`, less the drafts that the last cycle accepted.
    struct DraftProgress draft;
};

/// Asks for a snapshot of a task's recurrent state at each border of a block from position `first`
/// to `last`, each in place of the one before. All zeros ask for none.
struct Save {
    uint snapshot;
    uint first, last;
};

/// The rows that the host grants one task in a cycle: its next `rows` positions.
struct Span {
    uint slot;
    uint rows;
    uint logit_rows;   ///< How many of the rows, counted from the last, need logits.
    uint pooled_rows;  ///< How many, counted from the last, go into an embedding instead.
    uint result;       ///< Where the results of the rows with logits go.
    uint control;      ///< Where the task's control page goes.
    uint cycle;        ///< The cycle's number, which `select` stamps on that page.
    uint draft_rows;   ///< How many more rows, all with logits, draft tokens may take.
    uint restore;      ///< Unless 0, the recurrent state starts from the snapshot with this number
                       ///< less 1.
    struct Save saves[max_saves];
    uint adapter;  ///< The number of the task's adapter, or 0 for none.

    // Of the first row. They count only for a model that is split over devices, where just the last
    // device sees what `select` does.
    uint position;
    int token;
};

/// What one row of logits says about the token after it. Log-probabilities are the model's own.
struct TokenResult {
    int token;
    float logprob;
    int likeliest;  ///< The token with the highest logit; the lowest id wins a tie.
    float entropy;  ///< In nats.
    uint top_count;
    int top_tokens[max_top_logprobs];
    float top_logprobs[max_top_logprobs];
    float label_logprobs[max_labels];
};

/// A task's state after a cycle. Its new tokens are the first `result_count` results of its span.
struct ControlPage {
    uint magic;
    uint cycle;
    uint slot;
    uint position;
    uint result_count;
    uint finish;
    uint drafts;  ///< How many draft tokens had rows, accepted or not.
};

#ifdef __cplusplus
}  // namespace coild::kernels
#endif
#endif
