#include "model/constraint/constraint.h"

#include <deque>
#include <functional>

#include "model/constraint/determinise.h"
#include "model/constraint/free_text.h"
#include "model/constraint/gbnf.h"
#include "model/constraint/json_grammar.h"
#include "model/constraint/regex.h"
#include "model/constraint/table.h"
#include "model/io/error.h"
#include "model/io/utf8.h"

namespace coild::model {
namespace constraints {
namespace {

using PartKind = ConstraintPart::Kind;

constexpr std::size_t max_constraint_bytes = 1 << 20;

/// The limits for one attempt to fit a constraint into an automaton.
struct Attempt {
    Allowance allowance;
    int grammar_levels;
    bool drops_lenient_schemas = false;
};

/// The first that fits is used.
constexpr Attempt attempts[] = {
    {{.open_nesting = JsonGrammar::max_nesting, .max_length = 2048, .max_items = 128, .indent = 16},
     44},
    {{.open_nesting = 6, .max_length = 512, .max_items = 32, .indent = 8}, 24},
    {{.open_nesting = 3, .max_length = 128, .max_items = 8, .indent = 0}, 12},
    {{.open_nesting = 1, .max_length = 64, .max_items = 4, .indent = 0}, 6},
    {{.open_nesting = 6, .max_length = 512, .max_items = 32, .indent = 8}, 6, true},
};

// A call in a grammar takes two of its levels, and a character inside it one more of the stack's.
static_assert(attempts[0].grammar_levels / 2 + 1 <= Automaton::max_depth);

void for_each_part(const Alternatives& alternatives,
                   const std::function<void(const ConstraintPart&)>& visit) {
    for (const auto& parts : alternatives) {
        for (const ConstraintPart& part : parts) {
            visit(part);
            for_each_part(part.alternatives, visit);
        }
    }
}

void check_texts(const Constraint& constraint) {
    if (constraint.alternatives.empty())
        fail("The constraint has no alternatives. Give at least one.");
    std::set<std::string_view> texts;
    for_each_part(constraint.alternatives,
                  [&](const ConstraintPart& part) { texts.insert(part.text); });
    std::size_t bytes = 0;
    for (const std::string_view text : texts) bytes += text.size();
    if (bytes > max_constraint_bytes)
        fail("The constraint has {} bytes of text, and the limit is {}. Shorten it.",
             with_commas(bytes), with_commas(max_constraint_bytes));
    for (const std::string_view text : texts)
        if (valid_utf8_length(text) < text.size())
            fail("The constraint is not UTF-8 at byte {} of \"{}\".", valid_utf8_length(text),
                 printable(text));
}

class Compiler {
public:
    Compiler(const Attempt& attempt, bool grammars_use_calls)
        : attempt_(attempt), grammars_use_calls_(grammars_use_calls) {}

    Automaton run(const Constraint& constraint) {
        return write_table(determinise(grammar_, any_of(constraint.alternatives)));
    }

private:
    Expression any_of(const Alternatives& alternatives) {
        Expression all = Grammar::nothing;
        for (const auto& parts : alternatives) all = grammar_.choice(all, all_of(parts));
        return all;
    }

    Expression all_of(std::span<const ConstraintPart> parts) {
        Expression whole = Grammar::empty;
        for (const ConstraintPart& part : parts)
            whole = grammar_.sequence(whole, expression_of(part));
        return whole;
    }

    Expression expression_of(const ConstraintPart& part) {
        switch (part.kind) {
            case PartKind::regex:
                return some(texts_matching(alphabet_for(part), part.text, "The regex"),
                            "The regex matches no text. Check its anchors and classes.");
            case PartKind::grammar:
                return some(texts_of_gbnf(alphabet_for(part), parse_gbnf(part.text),
                                          attempt_.grammar_levels, grammars_use_calls_),
                            "The grammar matches no text. Give each recursion a way to end.");
            case PartKind::schema:
                return values_of(part);
            case PartKind::marker:
                return marker(grammar_, part.text);
            case PartKind::token:
                return grammar_.literal(static_cast<char>(Automaton::special_byte) + part.text);
            case PartKind::group:
                return any_of(part.alternatives);
            case PartKind::repeat:
                return grammar_.repeat(any_of(part.alternatives), 0, unbounded);
            case PartKind::free_text:
                return text_until(part.alternatives);
            default:
                return grammar_.literal(part.text);
        }
    }

    Alphabet& alphabet_for(const ConstraintPart& part) {
        return part.has_markers ? marked_ : utf8_;
    }

    static Expression some(Expression texts, std::string_view problem) {
        if (texts == Grammar::nothing) fail("{}", problem);
        return texts;
    }

    Expression text_until(const Alternatives& alternatives) {
        std::vector<Exit> exits;
        for (const auto& parts : alternatives) {
            if (parts.empty()) continue;
            const ConstraintPart& trigger = parts.front();
            exits.push_back({trigger.kind == PartKind::overrun
                                 ? std::string(1, static_cast<char>(Automaton::overrun_byte))
                                 : trigger.text,
                             trigger.kind == PartKind::opening_trigger,
                             all_of(std::span(parts).subspan(1)),
                             parts.back().kind == PartKind::resume});
        }
        return free_text(grammar_, exits, exits.size() < alternatives.size());
    }

    Expression values_of(const ConstraintPart& part) {
        constexpr std::string_view any_object = R"({"type":"object"})";
        const auto [entry, is_new] = schemas_.try_emplace({part.text, part.dialect, part.lenient});
        Expression& values = entry->second;
        if (is_new && !(part.lenient && attempt_.drops_lenient_schemas))
            values = values_of(part.text, part);
        return values = values != Grammar::nothing ? values : values_of(any_object, part);
    }

    Expression values_of(std::string_view text, const ConstraintPart& part) {
        SchemaDocument document(text, part.name.empty() ? "The schema" : part.name);
        SchemaReader reader(document, part.lenient);
        const Expression values =
            JsonGrammar(grammar_, reader, attempt_.allowance, part.dialect).document();
        grammar_.spend(reader.steps());
        if (values != Grammar::nothing || part.lenient) return values;
        const std::string obstacle = reader.obstacle();
        fail("{} allows no value that can be written. {}", document.name(),
             !obstacle.empty()
                 ? obstacle + " may rule out all of them."
                 : fmt::format(
                       "Look for rules that contradict each other, a \"minProperties\" that named "
                       "properties cannot meet, numbers with too many digits, or more than {} "
                       "levels of arrays and objects.",
                       JsonGrammar::max_nesting));
    }

    const Attempt& attempt_;
    bool grammars_use_calls_;
    Grammar grammar_;
    Alphabet utf8_{grammar_, Alphabet::Encoding::utf8};
    Alphabet marked_{grammar_, Alphabet::Encoding::marked_utf8};
    std::map<std::tuple<std::string_view, Dialect, bool>, Expression> schemas_;
};

}  // namespace
}  // namespace constraints

std::size_t Constraint::bytes() const {
    std::size_t total = 0;
    constraints::for_each_part(
        alternatives, [&](const ConstraintPart& part) { total += sizeof part + part.text.size(); });
    return total;
}

Automaton compile(const Constraint& constraint) {
    using namespace constraints;
    check_texts(constraint);
    bool can_shrink = false, has_lenient_schemas = false, grammars_use_calls = true;
    for_each_part(constraint.alternatives, [&](const ConstraintPart& part) {
        can_shrink = can_shrink || part.kind == PartKind::schema || part.kind == PartKind::grammar;
        has_lenient_schemas = has_lenient_schemas || part.lenient;
    });
    const Attempt* last = std::end(attempts) - (has_lenient_schemas ? 1 : 2);
    for (const Attempt* attempt = attempts;;) {
        try {
            return Compiler(*attempt, grammars_use_calls).run(constraint);
        } catch (const OverlappingCalls&) {
            if (!std::exchange(grammars_use_calls, false)) throw;
        } catch (const TooLarge&) {
            if (!can_shrink || attempt++ == last) throw;
        }
    }
}

}  // namespace coild::model
