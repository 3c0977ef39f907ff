// The intermediate form into which regular expressions and schemas are compiled.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <stdexcept>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace coild::model::constraints {

/// A set of byte strings, as an index into its Grammar.
using Expression = std::uint32_t;

inline constexpr std::uint32_t unbounded = std::numeric_limits<std::uint32_t>::max();

/// A constraint is well formed but needs more than `limit` of `what`.
struct TooLarge : std::runtime_error {
    TooLarge(std::size_t limit, std::string_view what);
};

/// Makes expressions and stores each just once, so that equal indices mean equal expressions. An
/// expression that matches no text is always `nothing`, which is why automata have no dead ends.
class Grammar {
public:
    static constexpr std::size_t max_expressions = 250'000;
    static constexpr std::size_t max_steps = 4'000'000;
    static constexpr Expression nothing = 0;
    static constexpr Expression empty = 1;

    /// One way for an expression to begin: it matches `symbol`, and then `rest` remains. The symbol
    /// is a range of bytes, a call, a finish or a character. It is `empty` if the expression may
    /// end here.
    struct Transition {
        Expression symbol;
        Expression rest;

        auto operator<=>(const Transition&) const = default;  // NOLINT(modernize-use-nullptr)
    };

    /// The largest kind of symbol that `transitions` returns whole, without expanding it.
    enum class Unit { character, call, byte };

    enum class Kind : std::uint8_t {
        constant,
        bytes,
        sequence,
        choice,
        repeat,
        character,
        call,
        finish,
        placeholder,
    };

    struct Node {
        Kind kind = Kind::constant;
        Expression first = nothing;
        Expression second = nothing;
        std::uint32_t low = 0;  ///< The least byte, or the least number of repeats.
        std::uint32_t high = 0;

        bool operator==(const Node&) const = default;
    };

    Expression bytes(unsigned low, unsigned high);
    Expression literal(std::string_view text);
    Expression sequence(Expression first, Expression second);
    Expression sequence(std::initializer_list<Expression> parts);
    Expression choice(Expression first, Expression second);
    Expression optional(Expression body) { return choice(empty, body); }
    Expression repeat(Expression body, std::uint32_t low, std::uint32_t high);

    /// Marks `body` as the encodings of one character.
    Expression character(Expression body);

    /// Matches what `body` matches, but as a subroutine: all uses share the same states, and the
    /// automaton's stack remembers where to return. The body must not begin or end with another
    /// call. Calls that can begin with the same byte must end at the same byte of any text.
    Expression call(Expression body);

    /// Stands after the body of `call`, to tell which of several calls has matched.
    Expression finish(Expression call) { return intern({Kind::finish, call}); }

    /// Returns an expression whose body is given later with `define`, which allows loops. The body
    /// must match at least one text.
    Expression placeholder();
    void define(Expression placeholder, Expression body) { nodes_[placeholder].first = body; }

    Node operator[](Expression expression) const { return nodes_[expression]; }

    /// Returns the sorted transitions of all `expressions`. These are Antimirov's partial
    /// derivatives: each `rest` is a state of a nondeterministic automaton that is built on demand.
    std::vector<Transition> transitions(std::vector<Expression> expressions, Unit unit);

    bool matches(Expression expression, std::string_view text);

    /// Every stage of compiling reports its work here. Throws TooLarge beyond `max_steps`.
    void spend(std::size_t steps);
    std::size_t steps() const { return steps_; }

private:
    struct Hash {
        std::size_t operator()(const Node& node) const noexcept;
    };

    Expression add(const Node& node);
    Expression intern(const Node& node);

    /// Rewrites (a b) c as a (b c), so that equal sequences become the same state.
    Expression flatten(Expression first, Expression rest);

    std::vector<Node> nodes_{2};
    std::unordered_map<Node, Expression, Hash> indices_;
    std::vector<std::uint32_t> visited_in_{0, 0};  ///< The last search that met each expression.
    std::uint32_t search_ = 0;
    std::size_t steps_ = 0;
};

}  // namespace coild::model::constraints
