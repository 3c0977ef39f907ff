// JSON numbers within bounds.
#pragma once

#include <limits>

#include "model/constraint/grammar.h"

namespace coild::model::constraints {

/// A long double holds any integer or float of a schema exactly.
struct NumberBounds {
    static constexpr long double infinity = std::numeric_limits<long double>::infinity();

    long double minimum = -infinity;
    long double exclusive_minimum = -infinity;
    long double maximum = infinity;
    long double exclusive_maximum = infinity;

    bool operator==(const NumberBounds&) const = default;
};

/// Integers of up to 18 digits.
Expression integers_within(Grammar& grammar, const NumberBounds& bounds);

/// Numbers with up to 15 digits on each side of the point, which are within the bounds once they
/// are rounded to a double. Only those without bounds may have an exponent.
Expression numbers_within(Grammar& grammar, const NumberBounds& bounds);

}  // namespace coild::model::constraints
