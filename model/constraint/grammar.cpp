#include "model/constraint/grammar.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "model/io/error.h"

namespace coild::model::constraints {

TooLarge::TooLarge(std::size_t limit, std::string_view what)
    : std::runtime_error(fmt::format(
          "The constraint is too large: it needs more than {} {}. Use fewer properties or "
          "alternatives, simpler patterns or smaller counts.",
          with_commas(limit), what)) {}

std::size_t Grammar::Hash::operator()(const Node& node) const noexcept {
    auto hash = static_cast<std::uint64_t>(node.kind);
    for (const std::uint32_t field : {node.first, node.second, node.low, node.high})
        hash = (hash ^ field) * 0x9E3779B97F4A7C15 + (hash >> 32);
    return hash;
}

void Grammar::spend(std::size_t steps) {
    steps_ += steps;
    if (steps_ > max_steps) throw TooLarge(max_steps, "steps to compile");
}

Expression Grammar::add(const Node& node) {
    if (nodes_.size() == max_expressions) throw TooLarge(max_expressions, "expressions");
    nodes_.push_back(node);
    visited_in_.push_back(0);
    return static_cast<Expression>(nodes_.size() - 1);
}

Expression Grammar::intern(const Node& node) {
    spend(1);
    Expression& index = indices_[node];
    if (index == nothing) index = add(node);
    return index;
}

Expression Grammar::bytes(unsigned low, unsigned high) {
    return low > high ? nothing : intern({.kind = Kind::bytes, .low = low, .high = high});
}

Expression Grammar::literal(std::string_view text) {
    Expression rest = empty;
    for (std::size_t at = text.size(); at-- > 0;) {
        const auto byte = static_cast<unsigned char>(text[at]);
        rest = sequence(bytes(byte, byte), rest);
    }
    return rest;
}

Expression Grammar::sequence(Expression first, Expression second) {
    if (first == nothing || second == empty) return first;
    if (second == nothing || first == empty) return second;
    return intern({Kind::sequence, first, second});
}

Expression Grammar::sequence(std::initializer_list<Expression> parts) {
    Expression rest = empty;
    for (auto part = std::rbegin(parts); part != std::rend(parts); ++part)
        rest = sequence(*part, rest);
    return rest;
}

Expression Grammar::choice(Expression first, Expression second) {
    if (first == nothing || first == second) return second;
    return second == nothing ? first : intern({Kind::choice, first, second});
}

Expression Grammar::repeat(Expression body, std::uint32_t low, std::uint32_t high) {
    if (low > high || (body == nothing && low > 0)) return nothing;
    if (high == 0 || body == nothing || body == empty) return empty;
    return low == 1 && high == 1 ? body : intern({Kind::repeat, body, nothing, low, high});
}

Expression Grammar::character(Expression body) {
    return body == nothing ? nothing : intern({Kind::character, body});
}

Expression Grammar::call(Expression body) {
    return body == nothing ? nothing : intern({Kind::call, body});
}

Expression Grammar::placeholder() {
    return add({Kind::placeholder});
}

Expression Grammar::flatten(Expression first, Expression rest) {
    for (std::vector<Expression> parts{first}; !parts.empty();) {
        const Expression last = parts.back();
        parts.pop_back();
        if (nodes_[last].kind == Kind::sequence)
            parts.insert(parts.end(), {nodes_[last].first, nodes_[last].second});
        else
            rest = sequence(last, rest);
    }
    return rest;
}

std::vector<Grammar::Transition> Grammar::transitions(std::vector<Expression> expressions,
                                                      Unit unit) {
    std::vector<Transition> found;
    ++search_;
    while (!expressions.empty()) {
        const Expression whole = expressions.back();
        expressions.pop_back();
        spend(1);
        if (whole == nothing || std::exchange(visited_in_[whole], search_) == search_) continue;

        const auto [symbol, rest] = nodes_[whole].kind == Kind::sequence
                                        ? Transition{nodes_[whole].first, nodes_[whole].second}
                                        : Transition{whole, empty};
        const Node node = nodes_[symbol];
        if (node.kind == Kind::sequence) {
            expressions.push_back(flatten(symbol, rest));
        } else if (node.kind == Kind::choice) {
            expressions.push_back(sequence(node.first, rest));
            expressions.push_back(sequence(node.second, rest));
        } else if (node.kind == Kind::repeat) {
            if (node.low == 0) expressions.push_back(rest);
            const Expression again = repeat(node.first, std::max(node.low, 1U) - 1,
                                            node.high == unbounded ? unbounded : node.high - 1);
            expressions.push_back(sequence(node.first, sequence(again, rest)));
        } else if (node.kind == Kind::placeholder ||
                   (node.kind == Kind::character && unit != Unit::character) ||
                   (node.kind == Kind::call && unit == Unit::byte)) {
            expressions.push_back(sequence(node.first, rest));
        } else {
            found.push_back({symbol, rest});
        }
    }
    std::ranges::sort(found);
    return found;
}

bool Grammar::matches(Expression expression, std::string_view text) {
    std::vector<Transition> ways = transitions({expression}, Unit::byte);
    for (const char letter : text) {
        if (ways.empty()) break;
        const auto byte = static_cast<unsigned char>(letter);
        std::vector<Expression> rests;
        for (const auto [symbol, rest] : ways)
            if (symbol != empty && nodes_[symbol].low <= byte && byte <= nodes_[symbol].high)
                rests.push_back(rest);
        ways = transitions(std::move(rests), Unit::byte);
    }
    return !ways.empty() && ways.front().symbol == empty;
}

}  // namespace coild::model::constraints
