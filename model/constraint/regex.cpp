#include "model/constraint/regex.h"

#include "model/constraint/intersection.h"
#include "model/constraint/regex_parser.h"

namespace coild::model::constraints {
namespace {

/// The texts that may follow from some point of a regular expression to the end. The expression is
/// compiled from right to left, so that an assertion becomes a filter on these texts.
struct Remainder {
    Expression at_start;  ///< This applies if no character has come before.
    Expression later;
};

Remainder prepend_plain(Grammar& grammar, Expression plain, Remainder rest) {
    const Expression later = grammar.sequence(plain, rest.later);
    if (rest.at_start == rest.later) return {later, later};
    Expression at_start = Grammar::nothing;
    for (const auto [symbol, others] : grammar.transitions({plain}, Grammar::Unit::character))
        at_start = grammar.choice(at_start, symbol == Grammar::empty
                                                ? rest.at_start
                                                : grammar.sequence({symbol, others, rest.later}));
    return {at_start, later};
}

Remainder prepend(Alphabet& alphabet, const Regex& regex, Remainder rest) {
    Grammar& grammar = alphabet.grammar();
    Remainder filter{regex.expression, regex.expression};
    switch (regex.kind) {
        case Regex::Kind::plain:
            return prepend_plain(grammar, regex.expression, rest);
        case Regex::Kind::sequence:
            for (auto part = regex.parts.rbegin(); part != regex.parts.rend(); ++part)
                rest = prepend(alphabet, *part, rest);
            return rest;
        case Regex::Kind::choice: {
            Remainder all{Grammar::nothing, Grammar::nothing};
            for (const Regex& part : regex.parts) {
                const Remainder one = prepend(alphabet, part, rest);
                all = {grammar.choice(all.at_start, one.at_start),
                       grammar.choice(all.later, one.later)};
            }
            return all;
        }
        case Regex::Kind::start:
            return {rest.at_start, Grammar::nothing};
        case Regex::Kind::ahead:
        case Regex::Kind::not_ahead:
            filter =
                prepend(alphabet, regex.parts.front(), {alphabet.any_text(), alphabet.any_text()});
            break;
        case Regex::Kind::end:
            break;
    }
    const auto apply = regex.kind == Regex::Kind::not_ahead ? difference : intersection;
    const Expression later = apply(alphabet, rest.later, filter.later);
    if (rest.at_start == rest.later && filter.at_start == filter.later) return {later, later};
    return {apply(alphabet, rest.at_start, filter.at_start), later};
}

}  // namespace

Expression texts_matching(Alphabet& alphabet, std::string_view source, std::string_view name) {
    const Regex regex = parse_regex(alphabet, source, name);
    return prepend(alphabet, regex, {Grammar::empty, Grammar::empty}).at_start;
}

Expression texts_containing(Alphabet& alphabet, std::string_view source, std::string_view name) {
    const Expression any = alphabet.any_text();
    const Remainder match = prepend(alphabet, parse_regex(alphabet, source, name), {any, any});
    return prepend_plain(alphabet.grammar(), any, match).at_start;
}

Expression texts_lacking(Alphabet& alphabet, std::string_view source, std::string_view name) {
    const Expression any = alphabet.any_text();
    const Remainder match =
        prepend(alphabet, parse_regex(alphabet, source, name, true), {any, any});
    return difference(alphabet, any, prepend_plain(alphabet.grammar(), any, match).at_start);
}

}  // namespace coild::model::constraints
