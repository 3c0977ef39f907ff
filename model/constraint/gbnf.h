// Turns a grammar in GBNF into an expression. An automaton's stack is bounded, so a rule that uses
// itself anywhere but at its end is unrolled to a fixed number of levels.
#pragma once

#include "model/constraint/alphabet.h"
#include "model/constraint/gbnf_parser.h"

namespace coild::model::constraints {

/// With `uses_calls`, a recursion between two literals, such as brackets, is a call, so its states
/// do not multiply with the ways to get there. That costs two levels, and any other recursion one.
Expression texts_of_gbnf(Alphabet& alphabet, const std::vector<GbnfNode>& rules, int levels,
                         bool uses_calls);

}  // namespace coild::model::constraints
