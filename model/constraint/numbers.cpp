#include "model/constraint/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

namespace coild::model::constraints {
namespace {

constexpr long double largest_integer = 999'999'999'999'999'999.0L;
constexpr std::uint32_t decimal_places = 15;
constexpr std::uint64_t decimal_scale = 1'000'000'000'000'000;

struct Magnitude {
    std::uint64_t whole = 0;
    std::uint64_t fraction = 0;  ///< In units of 1 / `decimal_scale`.

    auto operator<=>(const Magnitude&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// Rounds the shortest decimal form of `value` to `decimal_places`. Parsing is monotonic, so a
/// decimal on one side of that form never parses to a double on the other side of `value`.
Magnitude round_magnitude(double value, bool upwards) {
    if (value >= static_cast<double>(decimal_scale))
        return upwards ? Magnitude{decimal_scale} : Magnitude{decimal_scale - 1, decimal_scale - 1};
    std::array<char, 400> buffer{};
    const std::string text(
        buffer.data(),
        std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed).ptr);
    const std::size_t point = text.find('.');
    std::string fraction = point == std::string::npos ? "" : text.substr(point + 1);
    const bool carry = upwards && fraction.size() > decimal_places;
    fraction.resize(decimal_places, '0');
    const std::uint64_t scaled = std::stoull(fraction) + (carry ? 1 : 0);
    return {std::stoull(text) + scaled / decimal_scale, scaled % decimal_scale};
}

/// Writes the unsigned numbers of a range a digit at a time. While the digits so far are those of a
/// bound, the number is "on" that bound, which then limits the next digit.
class Numerals {
public:
    Numerals(Grammar& grammar, Magnitude low, Magnitude high, std::uint32_t places)
        : grammar_(grammar), low_(digits_of(low)), high_(digits_of(high)), places_(places) {}

    Expression all() {
        // A bound of 0, or of all nines, excludes no number of its length and so needs no states.
        const bool all_nines =
            high_.fraction.size() == places_ &&
            (high_.whole + high_.fraction).find_first_not_of('9') == std::string::npos;
        return whole(0, low_.whole == "0" && low_.fraction.empty() ? 1 : 0, all_nines ? -1 : 0);
    }

private:
    struct Digits {
        std::string whole;
        std::string fraction;  ///< Without zeros at its end.
    };

    static Digits digits_of(Magnitude magnitude) {
        std::string fraction = std::to_string(decimal_scale + magnitude.fraction).substr(1);
        fraction.erase(fraction.find_last_not_of('0') + 1);
        return {std::to_string(magnitude.whole), fraction};
    }

    /// Matches any digit, followed by `after(digit)`.
    template <typename After>
    Expression next_digit(After after) {
        Expression all = Grammar::nothing;
        Expression tail = after('0');
        for (char low = '0', high = '0'; high <= '9'; ++high) {
            const Expression next =
                high < '9' ? after(static_cast<char>(high + 1)) : Grammar::nothing;
            if (next == tail) continue;
            all = grammar_.choice(all, grammar_.sequence(grammar_.bytes(low, high), tail));
            low = static_cast<char>(high + 1);
            tail = next;
        }
        return all;
    }

    Expression any_digits(std::size_t least, std::size_t most) {
        return grammar_.repeat(grammar_.bytes('0', '9'), static_cast<std::uint32_t>(least),
                               static_cast<std::uint32_t>(most));
    }

    /// Matches the rest of a number after `count` digits. `to_low` and `to_high` are negative, zero
    /// or positive as those digits are below, equal to or above the first digits of that bound.
    Expression whole(std::size_t count, int to_low, int to_high) {
        const std::size_t shortest = low_.whole.size() + (to_low < 0 ? 1 : 0);
        const std::size_t longest = high_.whole.size() - (to_high > 0 ? 1 : 0);
        if (count > longest) return Grammar::nothing;
        if (count > 0 && to_low != 0 && to_high != 0)
            return grammar_.sequence(any_digits(std::max(shortest, count) - count, longest - count),
                                     point(false, false));
        const Expression longer = next_digit([&](char digit) {
            if (count == high_.whole.size()) return Grammar::nothing;
            const int low = to_low != 0 ? to_low : count < shortest ? digit - low_.whole[count] : 1;
            const int high = to_high != 0 ? to_high : digit - high_.whole[count];
            return count == 0 && digit == '0' ? end_whole(1, low, high)
                                              : whole(count + 1, low, high);
        });
        return grammar_.choice(end_whole(count, to_low, to_high), longer);
    }

    Expression end_whole(std::size_t count, int to_low, int to_high) {
        if (count != low_.whole.size()) to_low = count < low_.whole.size() ? -1 : 1;
        if (count < high_.whole.size()) to_high = -1;
        return to_low < 0 || to_high > 0 ? Grammar::nothing : point(to_low == 0, to_high == 0);
    }

    Expression point(bool on_low, bool on_high) {
        const Expression more =
            grammar_.sequence(grammar_.literal("."), fraction(0, on_low, on_high));
        return on_low && !low_.fraction.empty() ? more : grammar_.optional(more);
    }

    Expression fraction(std::size_t count, bool on_low, bool on_high) {
        on_low = on_low && count < low_.fraction.size();
        if (count == places_ || (!on_low && !on_high))
            return any_digits(count == 0 ? 1 : 0, places_ - count);
        const char low = on_low ? low_.fraction[count] : '0';
        const char high = !on_high                        ? '9'
                          : count < high_.fraction.size() ? high_.fraction[count]
                                                          : '0';
        const Expression more = next_digit([&](char digit) {
            if (digit < low || digit > high) return Grammar::nothing;
            return fraction(count + 1, on_low && digit == low, on_high && digit == high);
        });
        return count == 0 || on_low ? more : grammar_.optional(more);
    }

    Grammar& grammar_;
    Digits low_;
    Digits high_;
    std::uint32_t places_;
};

/// `round(magnitude, upwards)` gives the nearest magnitude that can be written.
template <typename Number, typename Round>
Expression signed_numerals(Grammar& grammar, Number low, Number high, std::uint32_t places,
                           Round round) {
    const auto between = [&](Number least, Number most) {
        if (most < 0 || least > most) return Grammar::nothing;
        const Magnitude from = round(least > 0 ? least : 0, true);
        const Magnitude to = round(std::abs(most), false);
        return from > to ? Grammar::nothing : Numerals(grammar, from, to, places).all();
    };
    const Expression negative = low < 0 ? between(-high, -low) : Grammar::nothing;
    return grammar.choice(between(low, high), grammar.sequence(grammar.literal("-"), negative));
}

}  // namespace

Expression integers_within(Grammar& grammar, const NumberBounds& bounds) {
    const long double low = std::max(
        {std::ceil(bounds.minimum), std::floor(bounds.exclusive_minimum) + 1, -largest_integer});
    const long double high = std::min(
        {std::floor(bounds.maximum), std::ceil(bounds.exclusive_maximum) - 1, largest_integer});
    return signed_numerals(grammar, low, high, 0, [](long double magnitude, bool) {
        return Magnitude{static_cast<std::uint64_t>(magnitude)};
    });
}

Expression numbers_within(Grammar& grammar, const NumberBounds& bounds) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const double low =
        std::max(static_cast<double>(bounds.minimum),
                 std::nextafter(static_cast<double>(bounds.exclusive_minimum), infinity));
    const double high =
        std::min(static_cast<double>(bounds.maximum),
                 std::nextafter(static_cast<double>(bounds.exclusive_maximum), -infinity));
    const Expression decimal = signed_numerals(grammar, low, high, decimal_places, round_magnitude);
    if (bounds != NumberBounds{}) return decimal;
    const Expression exponent = grammar.sequence(
        {grammar.choice(grammar.literal("e"), grammar.literal("E")),
         grammar.optional(grammar.choice(grammar.literal("+"), grammar.literal("-"))),
         grammar.repeat(grammar.bytes('0', '9'), 1, 2)});
    return grammar.sequence(decimal, grammar.optional(exponent));
}

}  // namespace coild::model::constraints
