// The operations that a forward pass is written in. Each takes rows and gives rows, one for each
// token. A string is the name of a tensor in the checkpoint, and is empty if there is no such
// tensor. tests/oracle/graph.cpp computes each of them in plain C++.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace coild::model::op {

/// in * weights + bias.
struct Linear {
    std::string weights;
    std::string bias;
    std::uint32_t inputs = 0;
    std::uint32_t outputs = 0;
    bool inputs_first = false;  ///< Stored as [inputs, outputs] rather than [outputs, inputs].
    bool precise = false;  ///< It is never quantised, as small errors change a router's choice.
    std::uint32_t experts = 0;  ///< Unless 0, the tensor is a stack of so many matrices.
};

/// The token's row of a table, plus the rows of its position and its type if the model has such
/// tables.
struct Embed {
    Linear table;           ///< [vocabulary, width], described as the output head that it can be.
    std::string positions;  ///< [first_position + context, width]
    std::uint32_t first_position = 0;
    std::string types;  ///< [type_count, width]. The second text of a pair may have type 1.
    std::uint32_t type_count = 0;
};

/// Divides each run of `size` elements by its deviation, then applies the gain and the bias. A run
/// is a whole row, or one attention head.
struct Norm {
    std::string gain;
    std::string bias;
    std::uint32_t size = 0;
    float epsilon = 0;
    bool centred = false;   ///< Whether the mean is taken away first. In an RMS norm it is not.
    float gain_offset = 0;  ///< It is added to each stored gain. Gemma stores gain - 1.
};

struct Activation {
    enum Kind { silu, gelu_tanh, gelu_erf, tanh, sigmoid };
    Kind kind = silu;
};

struct Add {};
struct Multiply {};  ///< If the second input has one element, that scales the whole row.

struct Scale {
    float factor = 1;
};

/// Multiplies by a number that was learned.
struct LearnedScale {
    std::string factor;  ///< [1]
};

/// cap * tanh(x / cap)
struct SoftCap {
    float cap = 0;
};

/// The elements from `first` on.
struct Slice {
    std::uint32_t first = 0;
    std::uint32_t run = 0;  ///< Unless 0, it alternately takes and skips this many elements.
};

/// Rotary position embedding (RoPE). In each head, elements i and i + frequencies.size() are a
/// point in a plane, which is rotated by frequencies[i] radians for each position.
struct Rotate {
    std::vector<float> frequencies;
    std::uint32_t unturned = 0;  ///< This many elements at the end of a head are not rotated.
    float magnitude = 1;         ///< The rotated elements are multiplied by this.

    /// LongRoPE has other frequencies for a model that is served with at most `short_context`.
    std::vector<float> short_frequencies;
    std::uint32_t short_context = 0;

    std::uint32_t turned() const { return static_cast<std::uint32_t>(2 * frequencies.size()); }
    std::uint32_t head_width() const { return turned() + unturned; }
    const std::vector<float>& frequencies_for(std::uint32_t context) const {
        return context <= short_context ? short_frequencies : frequencies;
    }

    bool operator==(const Rotate&) const = default;
};

/// Attention of queries to keys and values. It declares a task's state: the keys and values
/// of all earlier positions.
struct Attend {
    std::uint32_t heads = 0;
    std::uint32_t kv_heads = 0;
    std::uint32_t head_width = 0;
    float scale = 1;  ///< The factor of the scores.
    /// Unless 0, a row sees only this many positions, its own included.
    std::uint32_t window = 0;
    /// Attention sinks: a logit for each head, which joins the softmax but has no value vector.
    std::string sinks;
    bool causal = true;  ///< If not, a row sees its whole prompt, and no state outlasts the cycle.
    /// Whether it reads the KV cache of an earlier Attend, and has none of its own.
    bool shares_cache = false;
};

/// Takes a score for each expert, and chooses those with the highest; the lower number wins a tie.
/// It gives their numbers, best first, and then the softmax of their scores.
struct Route {
    std::uint32_t experts = 0;
    std::uint32_t chosen = 0;
    std::string scales;  ///< [experts]. Each weight is then multiplied by its expert's.
};

/// Takes rows and their routes, and gives the weighted sum of what the chosen experts make of each
/// row. An expert is a gated feed-forward block: down(silu(gate(x)) * up(x)).
struct Experts {
    Linear gate_up;  ///< The first half of its outputs is the gate.
    Linear down;
    /// Unless 0, the gating is gpt-oss's: with g = min(gate, limit) and u = up clamped to within
    /// `limit` of 0, it is g * sigmoid(1.702 g) * (u + 1).
    float limit = 0;
    bool gelu = false;  ///< Whether the gate has GELU in its tanh form, and not SiLU.
};

/// Each element is a weighted sum of the same element at this position and the `taps - 1` before
/// it. It declares a task's state: those earlier rows.
struct Convolve {
    std::string weights;  ///< [width, taps], the oldest position first.
    std::uint32_t width = 0;
    std::uint32_t taps = 0;
    bool silu = false;  ///< Whether the sum goes through SiLU.
};

/// The gated delta rule. It takes a row of queries, keys and values, and then a row b and a row a
/// with a number for each head of values. It declares a task's state: a matrix S for each of those
/// heads. With q and k scaled to length 1, a position does this:
///     S *= exp(rate * softplus(a + bias))
///     S += k * sigmoid(b) * (v - S'k)'
///     result = S'q / sqrt(key_width)
struct DeltaRule {
    std::string rates;   ///< [value_heads]
    std::string biases;  ///< [value_heads]
    std::uint32_t key_heads = 0, key_width = 0;
    std::uint32_t value_heads = 0, value_width = 0;
    /// Whether the tensors come from llama.cpp's converter. It stores the rates themselves, and
    /// value head i uses key head i % key_heads. `transformers` stores log(-rate), and the value
    /// heads of one key head are adjacent.
    bool converted = false;
};

using Operation = std::variant<Embed, Norm, Linear, Activation, Add, Multiply, Scale, LearnedScale,
                               SoftCap, Slice, Rotate, Attend, Route, Experts, Convolve, DeltaRule>;

}  // namespace coild::model::op
