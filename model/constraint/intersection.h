// Texts that must meet two conditions at once, such as a pattern and a length.
#pragma once

#include "model/constraint/alphabet.h"

namespace coild::model::constraints {

/// What both `texts` and `filter` match. Both are made of the characters of `alphabet`.
Expression intersection(Alphabet& alphabet, Expression texts, Expression filter);

/// What `texts` matches and `filter` does not.
Expression difference(Alphabet& alphabet, Expression texts, Expression filter);

}  // namespace coild::model::constraints
