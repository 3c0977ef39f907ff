#include "model/constraint/table.h"

#include <algorithm>

namespace coild::model::constraints {
namespace {

/// Bytes share a class if every state treats them alike. Classes are numbered by their first bytes.
std::array<std::uint16_t, 256> byte_classes(const std::vector<State>& states) {
    const auto alike = [&](unsigned one, unsigned other) {
        return std::ranges::all_of(
            states, [&](const State& state) { return state.edges[one] == state.edges[other]; });
    };
    std::array<std::uint64_t, 256> hashes{};
    for (const State& state : states)
        for (unsigned byte = 0; byte < 256; ++byte)
            hashes[byte] = hashes[byte] * 1'000'003 + state.edges[byte];

    std::array<std::uint16_t, 256> classes{};
    std::uint16_t count = 0;
    for (unsigned byte = 0; byte < 256; ++byte) {
        unsigned twin = 0;
        while (twin < byte && (hashes[twin] != hashes[byte] || !alike(twin, byte))) ++twin;
        classes[byte] = twin < byte ? classes[twin] : count++;
    }
    return classes;
}

/// For each state, returns how many bytes of a kind it can always take: its distance from the
/// nearest state in which such a byte is refused or ends a call.
std::vector<std::uint16_t> runs_of(const std::vector<State>& states, bool (*kind)(unsigned char)) {
    std::vector<std::uint16_t> runs(states.size(), Automaton::max_plain_run);
    std::vector<std::vector<std::size_t>> sources(states.size());
    std::vector<std::size_t> queue;
    for (std::size_t index = 0; index < states.size(); ++index) {
        for (unsigned char byte = 0; byte < 0x80 && runs[index] > 0; ++byte) {
            if (!kind(byte)) continue;
            const unsigned edge = states[index].edges[byte];
            const unsigned action = edge >> Automaton::target_bits;
            if (action == Automaton::refuse || action == Automaton::leave) {
                runs[index] = 0;
                queue.push_back(index);
            } else if (auto& into = sources[edge % (1U << Automaton::target_bits)];
                       into.empty() || into.back() != index) {
                into.push_back(index);
            }
        }
    }
    for (std::size_t next = 0; next < queue.size(); ++next) {
        const auto run = static_cast<std::uint16_t>(runs[queue[next]] + 1);
        for (const std::size_t source : sources[queue[next]]) {
            if (runs[source] <= run) continue;
            runs[source] = run;
            queue.push_back(source);
        }
    }
    return runs;
}

Automaton::Ending ending_of(const State& state) {
    if (!state.accepts) return Automaton::unfinished;
    return std::ranges::max(state.edges) == 0 ? Automaton::complete : Automaton::accepting;
}

}  // namespace

Automaton write_table(const std::vector<State>& states) {
    const auto classes = byte_classes(states);
    const std::size_t stride = Automaton::first_byte_column + std::ranges::max(classes) + 1;
    const std::size_t rows_end = Automaton::header_words + states.size() * stride;
    std::size_t size = rows_end;
    for (const State& state : states) size += 2 * state.returns.size();
    if (size > Automaton::max_words) throw TooLarge(Automaton::max_words, "entries in its table");

    std::vector<std::uint16_t> words(size);
    for (unsigned byte = 0; byte < 256; ++byte)
        words[byte] = static_cast<std::uint16_t>(Automaton::first_byte_column + classes[byte]);
    words[Automaton::stride_at] = static_cast<std::uint16_t>(stride);

    const auto plain_runs = runs_of(states, Automaton::is_plain);
    const auto lower_runs = runs_of(states, Automaton::is_lower);
    std::size_t returns_at = rows_end;
    for (std::size_t index = 0; index < states.size(); ++index) {
        const State& state = states[index];
        std::uint16_t* row = &words[Automaton::header_words + index * stride];
        row[Automaton::ending] = ending_of(state);
        row[Automaton::plain_run] = plain_runs[index];
        row[Automaton::lower_run] = lower_runs[index];
        row[Automaton::returns_low] = static_cast<std::uint16_t>(returns_at);
        row[Automaton::returns_high] = static_cast<std::uint16_t>(returns_at >> 16);
        for (unsigned byte = 0; byte < 256; ++byte) row[words[byte]] = state.edges[byte];
        for (const auto& [outcome, target] : state.returns) {
            words[returns_at++] = outcome;
            words[returns_at++] = target;
        }
    }
    return {std::move(words)};
}

}  // namespace coild::model::constraints
