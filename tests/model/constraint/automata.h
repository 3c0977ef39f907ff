// What the tests of regexes and of schemas both ask of an automaton.
#pragma once

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "model/constraint/constraint.h"
#include "tests/catch.h"
#include "tests/oracle/automaton.h"

namespace coild::tests {

inline model::Automaton compile_part(model::ConstraintPart::Kind kind, const std::string& text) {
    return model::compile({{{{kind, text}}}});
}

inline std::string repeated(const std::string& text, std::size_t count) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
}

/// Completes `output` with random bytes, each from a column that was chosen at random.
inline std::string random_output(const model::Automaton& automaton, std::mt19937& random,
                                 std::string output = "") {
    std::map<std::uint16_t, std::string> columns;
    for (int byte = 0; byte < 256; ++byte)
        columns[automaton.words[byte]] += static_cast<char>(byte);
    oracle::Stepper stepper(automaton);
    REQUIRE(stepper.step(output));
    while (stepper.ending() != model::Automaton::complete &&
           (stepper.ending() != model::Automaton::accepting || random() % 8 != 0)) {
        const std::string& bytes =
            std::next(columns.begin(), static_cast<long>(random() % columns.size()))->second;
        const char byte = bytes[random() % bytes.size()];
        if (stepper.step(static_cast<unsigned char>(byte))) output += byte;
    }
    return output;
}

/// Visits every state with every stack that it can have, and checks what automaton.h promises.
inline void check_promises(const model::Automaton& automaton) {
    using model::Automaton;
    std::vector<oracle::Stepper> places{oracle::Stepper(automaton)};
    std::map<std::pair<std::uint16_t, std::vector<std::uint16_t>>, std::size_t> indices{
        {{0, {}}, 0}};
    std::multimap<std::size_t, std::size_t> sources;
    std::vector<std::size_t> live;
    std::set<std::string> broken;
    for (std::size_t index = 0; index < places.size(); ++index) {
        const oracle::Stepper place = places[index];
        std::set<std::pair<std::uint16_t, int>> tried;
        bool goes_on = false;
        for (int code = 0; code < 256; ++code) {
            const auto byte = static_cast<unsigned char>(code);
            const int kind = int{Automaton::is_plain(byte)} + int{Automaton::is_lower(byte)};
            if (!tried.emplace(automaton.words[byte], kind).second) continue;
            oracle::Stepper next = place;
            const bool taken = next.step(byte);
            if (Automaton::is_plain(byte) && place.plain_run() > (taken ? next.plain_run() + 1 : 0))
                broken.insert("a plain run is too high");
            if (Automaton::is_lower(byte) && place.lower_run() > (taken ? next.lower_run() + 1 : 0))
                broken.insert("a lower-case run is too high");
            if (!taken) continue;
            goes_on = true;
            const auto [entry, is_new] =
                indices.try_emplace({next.state(), next.stack()}, places.size());
            if (is_new) places.push_back(next);
            sources.emplace(entry->second, index);
        }
        if (place.ending() == Automaton::unfinished) continue;
        live.push_back(index);
        if (!place.stack().empty()) broken.insert("it accepts inside a call");
        if (goes_on == (place.ending() == Automaton::complete)) broken.insert("an ending is wrong");
    }
    std::set<std::size_t> reached(live.begin(), live.end());
    for (std::size_t next = 0; next < live.size(); ++next)
        for (auto [source, end] = sources.equal_range(live[next]); source != end; ++source)
            if (reached.insert(source->second).second) live.push_back(source->second);
    if (reached.size() < places.size()) broken.insert("there is a dead end");
    CAPTURE(broken);
    CHECK(broken.empty());
}

}  // namespace coild::tests
