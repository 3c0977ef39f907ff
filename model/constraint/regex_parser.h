// The syntax of regular expressions: what ECMAScript and Python have in common.
#pragma once

#include <string_view>
#include <vector>

#include "model/constraint/alphabet.h"

namespace coild::model::constraints {

/// A regular expression, as a tree in which each part without assertions is already an expression.
struct Regex {
    enum class Kind {
        plain,      ///< `expression`.
        sequence,   ///< Each of `parts`.
        choice,     ///< One of `parts`.
        start,      ///< Nothing has come before.
        end,        ///< All that follows is `expression`.
        ahead,      ///< What follows begins with the one part.
        not_ahead,  ///< What follows does not begin with the one part.
    };

    Kind kind = Kind::plain;
    Expression expression = Grammar::empty;
    std::vector<Regex> parts;
};

/// `source` is UTF-8, and `name` begins the message of an error. Where the two dialects differ, the
/// result matches only what both do, or if it is to be `negated`, what either does.
Regex parse_regex(Alphabet& alphabet, std::string_view source, std::string_view name,
                  bool negated = false);

}  // namespace coild::model::constraints
