#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace coild::daemon {

/// Watches a stream of bytes or tokens for any of several patterns, with the Knuth-Morris-Pratt
/// algorithm. The caller keeps each stream's State, so all choices of a request share one matcher.
template <class Sequence>
class PatternMatcher {
public:
    using Item = typename Sequence::value_type;
    using State = std::vector<std::uint32_t>;  ///< How much of each pattern the stream ends in.

    struct Match {
        std::size_t whole = 0;    ///< The length of the longest pattern that ends here.
        std::size_t partial = 0;  ///< How many of the last items may yet begin a pattern.
    };

    PatternMatcher() = default;

    /// No pattern may be empty.
    explicit PatternMatcher(const std::vector<Sequence>& sequences) {
        for (const Sequence& items : sequences) {
            Pattern pattern{items, std::vector<std::uint32_t>(items.size() + 1)};
            for (std::size_t i = 1; i < items.size(); ++i)
                pattern.fallback[i + 1] = pattern.extend(pattern.fallback[i], items[i]);
            patterns_.push_back(std::move(pattern));
        }
    }

    State start() const { return State(patterns_.size()); }

    Match advance(State& state, Item item) const {
        Match match;
        for (std::size_t i = 0; i < patterns_.size(); ++i) {
            const Pattern& pattern = patterns_[i];
            state[i] = pattern.extend(state[i], item);
            if (state[i] == pattern.items.size()) {
                match.whole = std::max(match.whole, pattern.items.size());
                state[i] = pattern.fallback.back();
            }
            match.partial = std::max<std::size_t>(match.partial, state[i]);
        }
        return match;
    }

private:
    struct Pattern {
        Sequence items;
        /// fallback[k] is the length of the longest proper prefix that is also a suffix of the
        /// first k items.
        std::vector<std::uint32_t> fallback;

        std::uint32_t extend(std::uint32_t matched, Item item) const {
            while (matched > 0 && items[matched] != item) matched = fallback[matched];
            return items[matched] == item ? matched + 1 : 0;
        }
    };

    std::vector<Pattern> patterns_;
};

}  // namespace coild::daemon
