// From sets of characters to the bytes that spell them.
#pragma once

#include <map>

#include "model/constraint/code_points.h"
#include "model/constraint/grammar.h"

namespace coild::model::constraints {

/// A character of several bytes is a call, so that counting characters takes one state for each.
class Alphabet {
public:
    enum class Spelling { utf8, json_string };

    Alphabet(Grammar& grammar, Spelling spelling) : grammar_(grammar), spelling_(spelling) {}

    Grammar& grammar() const { return grammar_; }

    /// Any one character of `set`. Surrogates are not characters.
    Expression one_of(const CodePoints& set);
    Expression any() { return one_of({{0, CodePoints::last}}); }
    Expression any_text() { return grammar_.repeat(any(), 0, unbounded); }

    /// The set from which `one_of` made `character`.
    const CodePoints& set_of(Expression character) const { return *sets_.at(character); }

private:
    Expression spell(const CodePoints& set);
    Expression escapes(const CodePoints& set);

    Grammar& grammar_;
    Spelling spelling_;
    std::map<CodePoints, Expression> characters_;
    std::map<Expression, const CodePoints*> sets_;
};

}  // namespace coild::model::constraints
