#include "model/constraint/free_text.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <set>

#include "model/constraint/automaton.h"
#include "model/io/text.h"

namespace coild::model::constraints {
namespace {

/// Whether the text so far is all white space, and how many bytes of each trigger it ends with.
struct MatchState {
    bool is_blank = true;
    std::set<std::pair<const Exit*, std::size_t>> matched;

    auto operator<=>(const MatchState&) const = default;  // NOLINT(modernize-use-nullptr)
};

class FreeText {
public:
    FreeText(Grammar& grammar, std::span<const Exit> exits) : grammar_(grammar), exits_(exits) {}

    Expression build(bool may_end) {
        const Expression start = name_of({});
        while (!unbuilt_.empty()) {
            const MatchState& state = *unbuilt_.back();
            unbuilt_.pop_back();
            Expression body = may_end ? Grammar::empty : Grammar::nothing;
            const std::bitset<256> significant = significant_bytes(state);
            const Expression plain = name_of({false});
            const auto target = [&](unsigned byte) {
                return significant[byte] ? after(state, byte) : plain;
            };
            Expression rest = target(0);
            for (unsigned low = 0, next = 1; next <= 256; ++next) {
                const Expression other = next < 256 ? target(next) : Grammar::nothing;
                if (other == rest) continue;
                body =
                    grammar_.choice(body, grammar_.sequence(grammar_.bytes(low, next - 1), rest));
                low = next;
                rest = other;
            }
            grammar_.define(names_.at(state), body);
        }
        return start;
    }

private:
    Expression name_of(const MatchState& state) {
        const auto [entry, is_new] = names_.try_emplace(state);
        if (is_new) {
            entry->second = grammar_.placeholder();
            unbuilt_.push_back(&entry->first);
        }
        return entry->second;
    }

    /// Returns the bytes that need a transition of their own. Any other byte resets all matches.
    std::bitset<256> significant_bytes(const MatchState& state) const {
        std::bitset<256> bytes;
        const auto add = [&](char byte) { bytes.set(static_cast<unsigned char>(byte)); };
        std::ranges::for_each(white_space, add);
        bytes.set(Automaton::special_byte).set(Automaton::overrun_byte);
        for (const Exit& exit : exits_) add(exit.trigger.front());
        for (const auto& [exit, length] : state.matched) add(exit->trigger[length]);
        return bytes;
    }

    Expression after(const MatchState& state, unsigned byte) {
        grammar_.spend(1 + state.matched.size());
        if (byte == Automaton::special_byte) return names_.at(state);
        MatchState next{state.is_blank && is_space(static_cast<char>(byte))};
        auto candidates = state.matched;
        for (const Exit& exit : exits_)
            if (state.is_blank || !exit.at_start) candidates.emplace(&exit, 0);
        for (const auto& [exit, length] : candidates) {
            if (static_cast<unsigned char>(exit->trigger[length]) != byte) continue;
            if (length + 1 == exit->trigger.size())
                return exit->resumes ? grammar_.sequence(exit->rest, name_of({false})) : exit->rest;
            next.matched.emplace(exit, length + 1);
        }
        return byte == Automaton::overrun_byte ? Grammar::nothing : name_of(next);
    }

    Grammar& grammar_;
    std::span<const Exit> exits_;
    std::map<MatchState, Expression> names_;
    std::vector<const MatchState*> unbuilt_;
};

}  // namespace

Expression marker(Grammar& grammar, std::string_view text) {
    const Expression special =
        grammar.optional(grammar.bytes(Automaton::special_byte, Automaton::special_byte));
    Expression rest = Grammar::empty;
    for (std::size_t at = text.size(); at-- > 0;) {
        rest = grammar.sequence(grammar.literal(text.substr(at, 1)), rest);
        if (text[at] == '<' || text[at] == '[') rest = grammar.sequence(special, rest);
    }
    return rest;
}

Expression free_text(Grammar& grammar, std::span<const Exit> exits, bool may_end) {
    return FreeText(grammar, exits).build(may_end);
}

}  // namespace coild::model::constraints
