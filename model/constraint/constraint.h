// Compiles a request's constraint on its output into an automaton.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "model/constraint/automaton.h"

namespace coild::model {

/// One piece of an output.
struct ConstraintPart {
    enum class Kind {
        literal,  ///< Exactly `text`.
        regex,    ///< A text that the regular expression `text` matches whole.
        schema,   ///< A JSON value that is valid under the JSON Schema `text`.
    };

    Kind kind = Kind::literal;
    std::string text;

    auto operator<=>(const ConstraintPart&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// The output is one of the alternatives, and an alternative is its parts in order.
struct Constraint {
    std::vector<std::vector<ConstraintPart>> alternatives;

    auto operator<=>(const Constraint&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// Everything that the automaton accepts meets the constraint and is UTF-8. Throws
/// std::runtime_error, which names the cause, if the constraint is malformed, uses what is not
/// supported, passes a limit or allows no output at all. Safe to call from any thread.
Automaton compile(const Constraint& constraint);

}  // namespace coild::model
