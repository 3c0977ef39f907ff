// The subset construction, for expressions with calls.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "model/constraint/grammar.h"

namespace coild::model::constraints {

/// A row of an Automaton, before it is packed.
struct State {
    bool accepts = false;
    std::array<std::uint16_t, 256> edges{};
    std::map<std::uint16_t, std::uint16_t> returns;  ///< From an outcome to a state.
};

struct OverlappingCalls : std::runtime_error {
    OverlappingCalls()
        : std::runtime_error(
              "The constraint's alternatives overlap in a way that coild cannot follow.") {}
};

/// The first state is the start. Throws OverlappingCalls if calls that began together do not end
/// together.
std::vector<State> determinise(Grammar& grammar, Expression root);

}  // namespace coild::model::constraints
