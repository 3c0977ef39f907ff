// coild treats "oneOf" as "anyOf", which is right only if the branches exclude each other.
#pragma once

#include "model/constraint/schema.h"

namespace coild::model::constraints {

/// Throws unless it can prove that no value written for one branch of `schema` is valid under
/// another. The proof uses the types and constants of the branches or of a required property.
void check_one_of(Grammar& grammar, const Schema& schema);

}  // namespace coild::model::constraints
