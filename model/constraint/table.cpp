#include "model/constraint/table.h"

#include <algorithm>
#include <numeric>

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

/// Lays the states' exceptions into one list, each state's at the first place where they fit.
class Exceptions {
public:
    using Entry = std::pair<std::uint16_t, std::uint16_t>;

    /// `edges` are classes with their edges, in order. Returns the place of the class 0.
    std::size_t add(std::uint16_t state, const std::vector<Entry>& edges) {
        // Gaps further back are not reused, which keeps this linear.
        constexpr std::size_t reach = 512;
        first_free_ = std::max(first_free_, end_ - std::min(end_, reach));
        while (is_taken(first_free_)) ++first_free_;
        if (edges.empty()) return 0;
        std::size_t place = first_free_ - std::min<std::size_t>(first_free_, edges.front().first);
        const auto collides = [&](Entry edge) { return is_taken(place + edge.first); };
        while (std::ranges::any_of(edges, collides)) ++place;
        entries_.resize(std::max(entries_.size(), place + 256), unused);
        for (const auto& [byte_class, edge] : edges) entries_[place + byte_class] = {state, edge};
        end_ = std::max(end_, place + edges.back().first + 1);
        return place;
    }

    const std::vector<Entry>& entries() const { return entries_; }

private:
    static constexpr Entry unused{UINT16_MAX, 0};

    bool is_taken(std::size_t at) const { return at < entries_.size() && entries_[at] != unused; }

    std::vector<Entry> entries_ = std::vector(256, unused);
    std::size_t first_free_ = 0, end_ = 0;
};

/// The edge that more than half of the classes take. If there is none, any will do.
std::uint16_t majority_of(const std::vector<Exceptions::Entry>& edges) {
    std::uint16_t leader = 0;
    int lead = 0;
    for (const auto& [byte_class, edge] : edges) {
        if (lead == 0) leader = edge;
        lead += edge == leader ? 1 : -1;
    }
    const auto votes = [&](std::uint16_t edge) {
        return std::ranges::count(edges, edge, &Exceptions::Entry::second);
    };
    return votes(leader) > votes(0) ? leader : 0;
}

void write_index(std::uint16_t* halves, std::size_t index) {
    halves[0] = static_cast<std::uint16_t>(index);
    halves[1] = static_cast<std::uint16_t>(index >> 16);
}

}  // namespace

Automaton write_table(const std::vector<State>& states) {
    const auto classes = byte_classes(states);
    const auto plain_runs = runs_of(states, Automaton::is_plain);
    const auto lower_runs = runs_of(states, Automaton::is_lower);
    std::vector<std::uint16_t> words(classes.begin(), classes.end());
    words.resize(Automaton::header_words + states.size() * Automaton::row_words);
    const std::size_t exceptions_at =
        std::transform_reduce(states.begin(), states.end(), words.size(), std::plus(),
                              [](const State& state) { return 2 * state.returns.size(); });

    Exceptions exceptions;
    for (std::size_t index = 0; index < states.size(); ++index) {
        const State& state = states[index];
        std::vector<Exceptions::Entry> edges;
        for (unsigned byte = 0; byte < 256; ++byte)
            if (classes[byte] == edges.size()) edges.emplace_back(classes[byte], state.edges[byte]);
        const std::uint16_t usual = majority_of(edges);
        std::erase_if(edges, [&](Exceptions::Entry edge) { return edge.second == usual; });
        const std::size_t place = exceptions.add(static_cast<std::uint16_t>(index), edges);
        if (exceptions_at + 2 * exceptions.entries().size() > Automaton::max_words)
            throw TooLarge(Automaton::max_words, "entries in its table");

        std::uint16_t* row = &words[Automaton::header_words + index * Automaton::row_words];
        row[Automaton::ending] = ending_of(state);
        row[Automaton::plain_run] = plain_runs[index];
        row[Automaton::lower_run] = lower_runs[index];
        row[Automaton::usual_edge] = usual;
        write_index(row + Automaton::returns_low, words.size());
        write_index(row + Automaton::edges_low, exceptions_at + 2 * place);
        for (const auto& [outcome, target] : state.returns)
            words.insert(words.end(), {outcome, target});
    }
    for (const auto& [state, edge] : exceptions.entries()) words.insert(words.end(), {state, edge});
    return {std::move(words)};
}

}  // namespace coild::model::constraints
