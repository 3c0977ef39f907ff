// Compiles a request's constraint on its output into an automaton.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "model/constraint/automaton.h"
#include "model/constraint/dialect.h"

namespace coild::model {

struct ConstraintPart;

/// The text is one of the alternatives, and an alternative is its parts in order.
using Alternatives = std::vector<std::vector<ConstraintPart>>;

/// One piece of an output.
struct ConstraintPart {
    enum class Kind {
        literal,  ///< Exactly `text`.
        regex,    ///< A text that the regular expression `text` matches whole.
        schema,   ///< A value that is valid under the JSON Schema `text`.
        grammar,  ///< A text of the GBNF grammar `text`.
        marker,   ///< `text`, in which special tokens may stand.
        token,    ///< The special token whose text this is.
        group,    ///< One of `alternatives`.
        repeat,   ///< Any number of them.
        /// Any text. It may end if one of `alternatives` is empty. Each other starts with one of
        /// the next three kinds, and must be followed as soon as that appears.
        free_text,
        trigger,          ///< `text`.
        opening_trigger,  ///< `text`, with nothing but white space before it.
        overrun,          ///< The task's budget for a thought is spent.
        resume,           ///< At the end of such an alternative: the free text goes on.
    };

    Kind kind = Kind::literal;
    std::string text;
    Alternatives alternatives;

    /// For a regex or a grammar: where it spells out a <, a special token may begin.
    bool has_markers = false;

    // For a schema.
    Dialect dialect = Dialect::json;
    bool lenient = false;  ///< What cannot be enforced is left out, and not refused.
    std::string name;      ///< For errors, where there are several.

    bool operator==(const ConstraintPart&) const = default;
};

struct Constraint {
    Alternatives alternatives;

    /// The memory that it takes.
    std::size_t bytes() const;
    bool operator==(const Constraint&) const = default;
};

/// Everything that the automaton accepts meets the constraint, and all but free text is UTF-8.
/// Throws std::runtime_error, which names the cause, if the constraint is malformed, uses what is
/// not supported, passes a limit or allows no output at all. Safe to call from any thread.
Automaton compile(const Constraint& constraint);

}  // namespace coild::model
