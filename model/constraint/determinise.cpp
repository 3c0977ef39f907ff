#include "model/constraint/determinise.h"

#include <algorithm>
#include <deque>
#include <set>
#include <stdexcept>
#include <utility>

#include "model/constraint/automaton.h"

namespace coild::model::constraints {
namespace {

/// Each state is a set of transitions. All the calls that can begin with one byte run together as a
/// single call, whose outcome is the set of those that matched. So alternatives need not differ in
/// their first bytes.
class Determiniser {
public:
    explicit Determiniser(Grammar& grammar) : grammar_(grammar) {}

    std::vector<State> run(Expression root) {
        outcomes_from(edge_to({root}) & target_mask);
        std::vector<State> states;
        states.reserve(subsets_.size());
        for (Subset& subset : subsets_) states.push_back(std::move(subset.state));
        return states;
    }

private:
    using Transition = Grammar::Transition;
    using Kind = Grammar::Kind;
    using Index = std::uint16_t;

    static constexpr std::size_t max_targets = 1 << Automaton::target_bits;
    static constexpr Index target_mask = max_targets - 1;

    struct Subset {
        const std::vector<Transition>* transitions;
        State state;
        bool is_built = false;
        std::set<Index> successors;  ///< The states after a move, or after a call returns.
        std::set<Index> outcomes;    ///< The outcomes of its own `leave` edges.
    };

    /// A range of bytes that a state takes, itself or as the start of a call.
    struct Step {
        Transition transition;
        bool calls = false;
        Expression after_call = Grammar::nothing;
        /// The transition's rest, followed by the call's finish.
        Expression in_call = Grammar::nothing;
    };

    static Index edge(Automaton::Action action, std::size_t target) {
        if (target >= max_targets) throw TooLarge(max_targets, "states");
        return static_cast<Index>(action << Automaton::target_bits | target);
    }

    /// Returns the `move` or `leave` edge after which one of `rests` must follow.
    Index edge_to(std::vector<Expression> rests) {
        std::ranges::sort(rests);
        rests.erase(std::unique(rests.begin(), rests.end()), rests.end());
        Index& known = edges_[rests];
        if (known != 0) return known;

        std::vector<Transition> transitions =
            grammar_.transitions(std::move(rests), Grammar::Unit::call);
        std::vector<Expression> finished;
        for (const Transition transition : transitions)
            if (grammar_[transition.symbol].kind == Kind::finish)
                finished.push_back(grammar_[transition.symbol].first);
        if (!finished.empty() && finished.size() != transitions.size()) throw OverlappingCalls();

        const auto [entry, is_new] = targets_.try_emplace(std::move(transitions));
        if (is_new && finished.empty()) {
            entry->second = edge(Automaton::move, subsets_.size());
            subsets_.push_back({&entry->first});
        } else if (is_new) {
            entry->second = edge(Automaton::leave, outcomes_.size());
            outcomes_.emplace_back(finished.begin(), finished.end());
        }
        return known = entry->second;
    }

    const std::vector<Step>& first_steps(Expression call) {
        const auto [entry, is_new] = first_steps_.try_emplace(call);
        if (is_new)
            for (const Transition transition :
                 grammar_.transitions({grammar_[call].first}, Grammar::Unit::call))
                entry->second.push_back(
                    {transition, true, Grammar::nothing,
                     grammar_.sequence(transition.rest, grammar_.finish(call))});
        return entry->second;
    }

    /// Builds every state that can be reached from `start` before the current call returns, and
    /// gives the possible outcomes. It recurses once for each level of the stack.
    const std::set<Index>& outcomes_from(Index start) {
        const auto [entry, is_new] = outcomes_from_.try_emplace(start);
        if (!is_new) return entry->second;
        std::set<Index> seen{start};
        for (std::deque<Index> queue{start}; !queue.empty(); queue.pop_front()) {
            Subset& subset = subsets_[queue.front()];
            if (!std::exchange(subset.is_built, true)) build(subset);
            grammar_.spend(1 + subset.successors.size() + subset.outcomes.size());
            entry->second.insert(subset.outcomes.begin(), subset.outcomes.end());
            for (const Index next : subset.successors)
                if (seen.insert(next).second) queue.push_back(next);
        }
        return entry->second;
    }

    void build(Subset& subset) {
        std::vector<Step> steps;
        for (const Transition transition : *subset.transitions) {
            if (transition.symbol == Grammar::empty) {
                subset.state.accepts = true;
            } else if (grammar_[transition.symbol].kind == Kind::call) {
                grammar_.spend(first_steps(transition.symbol).size());
                for (const Step& step : first_steps(transition.symbol))
                    steps.emplace_back(step).after_call = transition.rest;
            } else {
                steps.push_back({transition});
            }
        }

        // Cut the bytes into ranges, within each of which all bytes take the same steps.
        std::map<unsigned, std::vector<const Step*>> cuts;
        for (const Step& step : steps) {
            cuts[grammar_[step.transition.symbol].low];
            cuts[grammar_[step.transition.symbol].high + 1];
        }
        for (const Step& step : steps) {
            const Grammar::Node range = grammar_[step.transition.symbol];
            for (auto cut = cuts.find(range.low); cut->first <= range.high; ++cut) {
                grammar_.spend(1);
                cut->second.push_back(&step);
            }
        }
        for (auto cut = cuts.begin(); cut != cuts.end(); ++cut)
            if (!cut->second.empty())
                std::fill_n(&subset.state.edges[cut->first], std::next(cut)->first - cut->first,
                            edge_for(subset, cut->second));
    }

    Index edge_for(Subset& subset, const std::vector<const Step*>& steps) {
        // One edge cannot both move and call. Where a byte would do both, the calls are inlined.
        const bool calls = std::ranges::all_of(steps, &Step::calls);
        std::vector<Expression> rests;
        rests.reserve(steps.size());
        for (const Step* step : steps)
            rests.push_back(calls ? step->in_call
                            : step->calls
                                ? grammar_.sequence(step->transition.rest, step->after_call)
                                : step->transition.rest);
        const Index next = edge_to(std::move(rests));
        const Index target = next & target_mask;
        if (calls) {
            for (const Index outcome : outcomes_from(target)) add_return(subset, outcome);
            return edge(Automaton::call, target);
        }
        const bool leaves = next >> Automaton::target_bits == Automaton::leave;
        (leaves ? subset.outcomes : subset.successors).insert(target);
        return next;
    }

    void add_return(Subset& subset, Index outcome) {
        grammar_.spend(1);
        if (subset.state.returns.contains(outcome)) return;
        std::vector<Expression> rests;
        for (const Expression call : outcomes_[outcome]) {
            auto use = std::ranges::lower_bound(*subset.transitions, call, {}, &Transition::symbol);
            for (; use != subset.transitions->end() && use->symbol == call; ++use)
                rests.push_back(use->rest);
        }
        grammar_.spend(4 * rests.size());
        const Index target = edge_to(std::move(rests)) & target_mask;
        subset.state.returns[outcome] = target;
        subset.successors.insert(target);
    }

    Grammar& grammar_;
    std::deque<Subset> subsets_;
    std::vector<std::vector<Expression>> outcomes_;  ///< The calls that have matched.
    std::map<std::vector<Expression>, Index> edges_;
    std::map<std::vector<Transition>, Index> targets_;
    std::map<Expression, std::vector<Step>> first_steps_;
    std::map<Index, std::set<Index>> outcomes_from_;
};

}  // namespace

std::vector<State> determinise(Grammar& grammar, Expression root) {
    return Determiniser(grammar).run(root);
}

}  // namespace coild::model::constraints
