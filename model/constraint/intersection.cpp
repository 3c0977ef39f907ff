#include "model/constraint/intersection.h"

#include <set>

namespace coild::model::constraints {
namespace {

/// The product of two automata. The filter's side is deterministic, so that it can be negated.
class Product {
public:
    Product(Alphabet& alphabet, bool must_match)
        : alphabet_(alphabet), grammar_(alphabet.grammar()), must_match_(must_match) {}

    Expression build(Expression texts, Expression filter) {
        index_of(texts, filter);
        for (std::size_t index = 0; index < pairs_.size(); ++index) explore(index);

        // Searching backwards from the accepting pairs finds exactly those that are not dead ends.
        std::vector<std::size_t> live;
        for (std::size_t index = 0; index < pairs_.size(); ++index)
            if (pairs_[index].body == Grammar::empty) live.push_back(index);
        for (const std::size_t index : live) pairs_[index].name = grammar_.placeholder();
        for (std::size_t next = 0; next < live.size(); ++next) {
            const Pair& target = pairs_[live[next]];
            for (const auto& [index, character] : target.sources) {
                Pair& source = pairs_[index];
                source.body =
                    grammar_.choice(source.body, grammar_.sequence(character, target.name));
                if (source.name != Grammar::nothing) continue;
                source.name = grammar_.placeholder();
                live.push_back(index);
            }
        }
        for (const std::size_t index : live)
            grammar_.define(pairs_[index].name, pairs_[index].body);
        return pairs_.front().name;
    }

private:
    struct Pair {
        Expression texts;
        Expression filter;
        Expression name = Grammar::nothing;
        Expression body = Grammar::nothing;
        /// Each is a pair and a character from it.
        std::vector<std::pair<std::size_t, Expression>> sources;
    };

    /// A set of characters after each of which the filter has the same `rests`.
    struct Partition {
        CodePoints set;
        std::set<Expression> rests;
    };

    std::size_t index_of(Expression texts, Expression filter) {
        const auto [entry, is_new] = indices_.try_emplace({texts, filter}, pairs_.size());
        if (is_new) pairs_.push_back({texts, filter});
        return entry->second;
    }

    std::vector<Partition> split(const CodePoints& set,
                                 const std::vector<Grammar::Transition>& filter) {
        std::vector<Partition> partitions{{set, {}}};
        for (const auto [symbol, rest] : filter) {
            if (symbol == Grammar::empty) continue;
            const CodePoints& taken = alphabet_.set_of(symbol);
            for (std::size_t at = partitions.size(); at-- > 0;) {
                Partition& partition = partitions[at];
                grammar_.spend(4 + partition.set.ranges().size() + taken.ranges().size() +
                               partition.rests.size());
                CodePoints inside = partition.set & taken;
                if (inside.empty()) continue;
                Partition outside{partition.set & ~taken, partition.rests};
                partition.set = std::move(inside);
                partition.rests.insert(rest);
                if (!outside.set.empty()) partitions.push_back(std::move(outside));
            }
        }
        return partitions;
    }

    void explore(std::size_t index) {
        const auto filter = grammar_.transitions({pairs_[index].filter}, Grammar::Unit::character);
        const bool matched = !filter.empty() && filter.front().symbol == Grammar::empty;
        for (const auto [symbol, rest] :
             grammar_.transitions({pairs_[index].texts}, Grammar::Unit::character)) {
            if (symbol == Grammar::empty) {
                if (matched == must_match_) pairs_[index].body = Grammar::empty;
                continue;
            }
            for (const Partition& partition : split(alphabet_.set_of(symbol), filter)) {
                const Expression character = alphabet_.one_of(partition.set);
                if (character == Grammar::nothing || (must_match_ && partition.rests.empty()))
                    continue;
                Expression filter_rest = Grammar::nothing;
                for (const Expression one : partition.rests)
                    filter_rest = grammar_.choice(filter_rest, one);
                const std::size_t target = index_of(rest, filter_rest);
                pairs_[target].sources.emplace_back(index, character);
            }
        }
    }

    Alphabet& alphabet_;
    Grammar& grammar_;
    bool must_match_;
    std::vector<Pair> pairs_;
    std::map<std::pair<Expression, Expression>, std::size_t> indices_;
};

}  // namespace

Expression intersection(Alphabet& alphabet, Expression texts, Expression filter) {
    if (texts == alphabet.any_text()) return filter;
    return Product(alphabet, true).build(texts, filter);
}

Expression difference(Alphabet& alphabet, Expression texts, Expression filter) {
    if (filter == Grammar::nothing) return texts;
    return Product(alphabet, false).build(texts, filter);
}

}  // namespace coild::model::constraints
