#include "model/constraint/gbnf.h"

#include <algorithm>
#include <span>

namespace coild::model::constraints {
namespace {

class GbnfGrammar {
public:
    GbnfGrammar(Alphabet& alphabet, const std::vector<GbnfNode>& rules, bool uses_calls)
        : alphabet_(alphabet),
          grammar_(alphabet.grammar()),
          rules_(rules),
          uses_calls_(uses_calls) {
        find_reach();
    }

    Expression build(int levels) {
        find_least_levels(levels);
        const Expression root = reference(0, levels);
        while (!unbuilt_.empty()) {
            const auto [rule, own_levels] = unbuilt_.back();
            unbuilt_.pop_back();
            grammar_.define(names_.at({rule, own_levels}),
                            expression(rules_[rule], {rule, own_levels}));
        }
        return root;
    }

private:
    using Kind = GbnfNode::Kind;

    /// Where a node stands.
    struct Site {
        std::size_t rule;
        int levels;
        bool is_last = true;   ///< Nothing of the rule follows it.
        bool in_call = false;  ///< An enclosing call has already used up its levels.
    };

    static void list_references(const GbnfNode& node, std::vector<std::size_t>& rules) {
        if (node.kind == Kind::reference) rules.push_back(node.rule);
        for (const GbnfNode& part : node.parts) list_references(part, rules);
    }

    void find_reach() {
        std::vector<std::vector<std::size_t>> used(rules_.size());
        for (std::size_t rule = 0; rule < rules_.size(); ++rule)
            list_references(rules_[rule], used[rule]);
        reaches_.assign(rules_.size(), std::vector<bool>(rules_.size()));
        for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
            for (std::vector<std::size_t> next = used[rule]; !next.empty();) {
                const std::size_t other = next.back();
                next.pop_back();
                grammar_.spend(1);
                if (!reaches_[rule][other])
                    next.insert(next.end(), used[other].begin(), used[other].end());
                reaches_[rule][other] = true;
            }
        }
        for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
            bool nests = false;
            for (std::size_t other = 0; other < rules_.size(); ++other)
                nests = nests || (reaches_[rule][other] && reaches_[other][other]);
            nests_.push_back(nests);
        }
    }

    /// Finds the fewest levels with which each rule matches any text. This is needed because a
    /// placeholder must not be empty. While it runs, a reference gives a dummy literal if its rule
    /// is known to match, and `nothing` if not.
    void find_least_levels(int most) {
        least_levels_.assign(rules_.size(), most + 1);
        for (int levels = 0; levels <= most; ++levels) {
            for (bool changed = true; std::exchange(changed, false);) {
                for (std::size_t rule = rules_.size(); rule-- > 0;) {
                    if (least_levels_[rule] <= levels ||
                        expression(rules_[rule], {rule, levels}) == Grammar::nothing)
                        continue;
                    least_levels_[rule] = levels;
                    changed = true;
                }
            }
        }
        is_measuring_ = false;
    }

    Expression reference(std::size_t rule, int levels) {
        if (levels < least_levels_[rule]) return Grammar::nothing;
        if (is_measuring_) return grammar_.literal("?");
        const auto [entry, is_new] = names_.try_emplace({rule, nests_[rule] ? levels : 0});
        if (is_new) {
            entry->second = grammar_.placeholder();
            unbuilt_.push_back(entry->first);
        }
        return entry->second;
    }

    bool leads_back(const GbnfNode& node, std::size_t rule) {
        grammar_.spend(1);
        if (node.kind == Kind::reference) return reaches_[node.rule][rule];
        return std::ranges::any_of(node.parts,
                                   [&](const GbnfNode& part) { return leads_back(part, rule); });
    }

    Expression expression(const GbnfNode& node, Site site) {
        grammar_.spend(1);
        switch (node.kind) {
            case Kind::literal:
                return literal(node.text);
            case Kind::characters:
                return alphabet_.one_of(node.characters);
            case Kind::reference: {
                const bool costs = !site.is_last && !site.in_call && reaches_[node.rule][site.rule];
                return reference(node.rule, site.levels - (costs ? 1 : 0));
            }
            case Kind::sequence:
                return sequence(node.parts, site);
            case Kind::repeat:
                site.is_last = site.is_last && node.high <= 1;
                return grammar_.repeat(expression(node.parts.front(), site), node.low, node.high);
            case Kind::choice:
                break;
        }
        Expression all = Grammar::nothing;
        for (const GbnfNode& part : node.parts) all = grammar_.choice(all, expression(part, site));
        return all;
    }

    /// The alphabet decides whether a < may begin a special token.
    Expression literal(std::string_view text) {
        Expression rest = Grammar::empty;
        for (std::size_t at = text.size(); at-- > 0;)
            rest = grammar_.sequence(text[at] == '<' ? alphabet_.one_of({{'<', '<'}})
                                                     : grammar_.literal(text.substr(at, 1)),
                                     rest);
        return rest;
    }

    Expression plain_sequence(std::span<const GbnfNode> parts, Site site) {
        Expression rest = Grammar::empty;
        for (auto part = parts.rbegin(); part != parts.rend(); ++part, site.is_last = false)
            rest = grammar_.sequence(expression(*part, site), rest);
        return rest;
    }

    Expression sequence(std::span<const GbnfNode> parts, Site site) {
        const auto is_text = [](const GbnfNode& part) { return !part.text.empty(); };
        const auto first = std::ranges::find_if(parts, is_text);
        const auto end = std::find_if(parts.rbegin(), parts.rend(), is_text).base();
        const auto recurs = [&](const GbnfNode& part) { return leads_back(part, site.rule); };
        if (!uses_calls_ || site.in_call || first >= end || std::none_of(first, end, recurs))
            return plain_sequence(parts, site);
        if (site.levels < 2) return Grammar::nothing;
        return grammar_.sequence(
            {plain_sequence({parts.begin(), first}, {site.rule, site.levels, false}),
             grammar_.call(plain_sequence({first, end}, {site.rule, site.levels - 2, false, true})),
             plain_sequence({end, parts.end()}, site)});
    }

    Alphabet& alphabet_;
    Grammar& grammar_;
    const std::vector<GbnfNode>& rules_;
    bool uses_calls_;
    bool is_measuring_ = true;
    std::vector<std::vector<bool>> reaches_;  ///< Whether one rule uses another, by any way.
    std::vector<bool> nests_;                 ///< Whether a rule reaches any recursion.
    std::vector<int> least_levels_;
    std::map<std::pair<std::size_t, int>, Expression> names_;
    std::vector<std::pair<std::size_t, int>> unbuilt_;
};

}  // namespace

Expression texts_of_gbnf(Alphabet& alphabet, const std::vector<GbnfNode>& rules, int levels,
                         bool uses_calls) {
    return GbnfGrammar(alphabet, rules, uses_calls).build(levels);
}

}  // namespace coild::model::constraints
