// When oneOf is the same as anyOf.
#pragma once

#include "model/constraint/schema.h"

namespace coild::model::constraints {

/// Throws unless it can show that no value written for one branch of `schema` is valid under
/// another: by their types, their constants, or those of a required property.
void check_one_of(Grammar& grammar, const Schema& schema);

}  // namespace coild::model::constraints
