// Turns sets of characters into expressions over their encoded bytes.
#pragma once

#include <map>

#include "model/constraint/code_points.h"
#include "model/constraint/grammar.h"

namespace coild::model::constraints {

/// A character of several bytes is matched by a call (see Grammar::call). So counting characters,
/// as a maximum length does, takes only one state for each.
class Alphabet {
public:
    enum class Encoding {
        utf8,
        json_string,
        marked_utf8,  ///< As UTF-8, but a literal < may also begin a special token.
    };

    Alphabet(Grammar& grammar, Encoding encoding) : grammar_(grammar), encoding_(encoding) {}

    Grammar& grammar() const { return grammar_; }

    /// Matches any one character of `set`. Surrogates are left out.
    Expression one_of(const CodePoints& set);
    Expression any() { return one_of({{0, CodePoints::last}}); }
    Expression any_text() { return grammar_.repeat(any(), 0, unbounded); }

    /// Matches just `text`, which is UTF-8, by its characters.
    Expression literal(std::string_view text);

    /// The set from which `one_of` made `character`.
    const CodePoints& set_of(Expression character) const { return *sets_.at(character); }

private:
    Expression encode(const CodePoints& set);
    Expression escapes(const CodePoints& set);

    Grammar& grammar_;
    Encoding encoding_;
    std::map<CodePoints, Expression> characters_;
    std::map<Expression, const CodePoints*> sets_;
};

}  // namespace coild::model::constraints
