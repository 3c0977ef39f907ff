// The texts that a regular expression matches, with its anchors and lookaheads worked out.
#pragma once

#include <string_view>

#include "model/constraint/alphabet.h"

namespace coild::model::constraints {

/// The texts that `source` matches whole. `name` begins the message of an error.
Expression texts_matching(Alphabet& alphabet, std::string_view source, std::string_view name);

/// The texts in which `source` matches somewhere.
Expression texts_containing(Alphabet& alphabet, std::string_view source, std::string_view name);

/// The texts in which it matches nowhere.
Expression texts_lacking(Alphabet& alphabet, std::string_view source, std::string_view name);

}  // namespace coild::model::constraints
