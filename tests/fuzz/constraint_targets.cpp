// The targets that compile a constraint, and check what automaton.h promises of the result.
#include <map>
#include <nlohmann/json.hpp>

#include "model/constraint/constraint.h"
#include "model/io/utf8.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/targets.h"
#include "tests/oracle/automaton.h"

namespace coild::tests {
namespace {

using model::Automaton;
using PartKind = model::ConstraintPart::Kind;
using Place = std::pair<std::uint16_t, std::vector<std::uint16_t>>;

Place place_of(const oracle::Stepper& stepper) {
    return {stepper.state(), stepper.stack()};
}

/// Tries one run of the promised length, which differs with `seed`.
void check_plain_run(oracle::Stepper stepper, std::size_t seed) {
    for (std::size_t left = stepper.plain_run(); left > 0; --left) {
        const auto byte = static_cast<unsigned char>(' ' + (seed + left * 31) % 95);
        expect(!Automaton::is_plain(byte) || stepper.step(byte), "a plain run is allowed");
    }
}

/// Walks breadth first, by one byte of each column. The stepper checks the edges and the stack.
void walk(const Automaton& automaton, bool is_json) {
    constexpr std::size_t max_places = 200;
    expect(automaton.words.size() > Automaton::header_words, "there is a state");
    expect(automaton.words.size() <= Automaton::max_words, "the table is within its limit");
    std::map<std::size_t, std::string> columns;
    for (int byte = 0; byte < 256; ++byte)
        columns[automaton.words[byte]] += static_cast<char>(byte);

    std::vector<std::pair<oracle::Stepper, std::string>> reached{{oracle::Stepper(automaton), ""}};
    std::map<Place, std::vector<Place>> sources{{Place(), {}}};
    std::vector<Place> ends;  // Those that accept, and those that the walk stopped at.
    for (std::size_t i = 0; i < reached.size(); ++i) {
        const auto [here, text] = reached[i];
        const bool accepts = here.ending() != Automaton::unfinished;
        if (accepts || i >= max_places) ends.push_back(place_of(here));
        if (accepts) {
            expect(here.stack().empty(), "only a state with an empty stack accepts");
            expect(model::valid_utf8_length(text) == text.size(), "an output is UTF-8");
            expect(!is_json || nlohmann::json::accept(text), "a schema's output is JSON");
        }
        if (i >= max_places) continue;
        if (i % 16 == 0) check_plain_run(here, i);
        oracle::Stepper next = here;
        for (const auto& [column, bytes] : columns) {
            const char byte = bytes[i % bytes.size()];
            if (!next.step(static_cast<unsigned char>(byte))) continue;
            expect(here.ending() != Automaton::complete, "a complete output takes no more");
            if (!sources.contains(place_of(next))) reached.emplace_back(next, text + byte);
            sources[place_of(next)].push_back(place_of(here));
            next = here;
        }
    }
    while (!ends.empty()) {
        const auto end = sources.extract(ends.back());
        ends.pop_back();
        if (end) ends.insert(ends.end(), end.mapped().begin(), end.mapped().end());
    }
    expect(sources.empty(), "every output can still be finished");
}

/// Further parts follow the first in the order of their names. A name may give a kind, and one that
/// starts with "or" starts another alternative.
void compile_and_walk(std::string_view input, PartKind first_kind) {
    const std::map<std::string, std::string> parts = texts_of(input);
    model::Constraint constraint;
    for (const auto& [name, text] : parts) {
        if (name.empty() || name.starts_with("or")) constraint.alternatives.emplace_back();
        const PartKind kind = name.empty()               ? first_kind
                              : name.ends_with("regex")  ? PartKind::regex
                              : name.ends_with("schema") ? PartKind::schema
                                                         : PartKind::literal;
        constraint.alternatives.back().push_back({kind, text});
    }
    walk(model::compile(constraint), first_kind == PartKind::schema && parts.size() == 1);
}

}  // namespace

void fuzz_schema(std::string_view input) {
    compile_and_walk(input, PartKind::schema);
}

void fuzz_grammar(std::string_view input) {
    compile_and_walk(input, PartKind::grammar);
}

void fuzz_regex(std::string_view input) {
    compile_and_walk(input, PartKind::regex);
}

}  // namespace coild::tests
