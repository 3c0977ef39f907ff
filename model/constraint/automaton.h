// A constraint on a task's output, compiled to a table that a kernel can step.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace coild::model {

/// A deterministic automaton over bytes, with a small stack. It knows nothing of tokens.
///
/// `words` starts with a header, in which word b is the class of byte b. Then comes a row for each
/// state, and the output starts in state 0 with an empty stack. A state takes most classes along
/// its usual edge. For class c, the two words at `edges + 2 * c` are an exception to that if the
/// first is the state's number, and the second is then the edge. The exceptions of all states
/// overlap in one array, as in the row displacement that lexer generators use. An edge is
/// `action << target_bits | target`:
///
/// - `refuse`: the byte cannot come next. The whole edge is 0.
/// - `move`: go to the state `target`.
/// - `call`: push the present state, and go to `target`.
/// - `leave`: pop a state, and go where its list of returns says for the outcome `target`.
///
/// A list of returns is pairs of words, an outcome and then a state, and has every outcome that the
/// calls from its state can have. Whatever bytes it has taken, an automaton can still reach an
/// accepting state, and its stack holds at most `max_depth` states. Only a state with an empty
/// stack accepts.
struct Automaton {
    static constexpr std::size_t max_words = 1 << 19;
    static constexpr std::size_t max_depth = 24;
    static constexpr std::size_t header_words = 256;
    static constexpr unsigned target_bits = 14;
    static constexpr std::uint16_t max_plain_run = 254;

    // UTF-8 has none of these bytes.
    static constexpr unsigned char stray_byte = 0xFD;    ///< Replaces 0xFE and 0xFF in tokens.
    static constexpr unsigned char overrun_byte = 0xFE;  ///< Offered once a thought is too long.
    static constexpr unsigned char special_byte = 0xFF;  ///< Comes before a special token's text.

    enum Action : std::uint16_t { refuse, move, call, leave };

    enum Column : std::uint16_t {
        ending,  ///< An Ending.
        /// Any run of up to this many plain bytes is allowed from this state. Inside a string, that
        /// lets the kernel accept most tokens without stepping through their bytes. The number may
        /// be too low, but is never too high.
        plain_run,
        lower_run,    ///< The same for the bytes `a` to `z`.
        returns_low,  ///< The index in `words` of the state's list of returns.
        returns_high,
        usual_edge,
        edges_low,  ///< The index in `words` of the exception for class 0.
        edges_high,
        row_words,
    };

    enum Ending : std::uint16_t {
        unfinished,
        accepting,  ///< The output may end here, or go on.
        complete,   ///< It accepts, and refuses every byte.
    };

    /// Printable ASCII that stands for itself in a JSON string.
    static constexpr bool is_plain(unsigned char byte) {
        return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    }

    static constexpr bool is_lower(unsigned char byte) { return byte >= 'a' && byte <= 'z'; }

    std::vector<std::uint16_t> words;
};

}  // namespace coild::model
