// Packing states into the table that the device reads.
#pragma once

#include <vector>

#include "model/constraint/automaton.h"
#include "model/constraint/determinise.h"

namespace coild::model::constraints {

Automaton write_table(const std::vector<State>& states);

}  // namespace coild::model::constraints
