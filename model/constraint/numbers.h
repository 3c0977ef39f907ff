// JSON numbers within bounds.
#pragma once

#include <algorithm>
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

    /// Adds a lower bound, or else an upper one.
    void narrow(bool is_low, bool exclusive, long double limit) {
        long double& low = exclusive ? exclusive_minimum : minimum;
        long double& high = exclusive ? exclusive_maximum : maximum;
        if (is_low) low = std::max(low, limit);
        if (!is_low) high = std::min(high, limit);
    }

    bool allow(long double value) const {
        return minimum <= value && exclusive_minimum < value && value <= maximum &&
               value < exclusive_maximum;
    }

    bool operator==(const NumberBounds&) const = default;
};

/// Integers of up to 18 digits.
Expression integers_within(Grammar& grammar, const NumberBounds& bounds);

/// Numbers with up to 15 digits on each side of the point, which are within the bounds once they
/// are rounded to a double. Only those without bounds may have an exponent.
Expression numbers_within(Grammar& grammar, const NumberBounds& bounds);

}  // namespace coild::model::constraints
