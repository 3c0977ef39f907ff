// Texts that must meet two conditions at once, such as a pattern and a length.
#pragma once

#include "model/constraint/alphabet.h"

namespace coild::model::constraints {

/// Returns the texts that both expressions match. Both must be made of characters of `alphabet`.
Expression intersection(Alphabet& alphabet, Expression texts, Expression filter);

/// Returns the texts that `texts` matches and `filter` does not.
Expression difference(Alphabet& alphabet, Expression texts, Expression filter);

}  // namespace coild::model::constraints
