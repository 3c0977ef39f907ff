#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>

#include "daemon/service/output_constraint.h"

namespace coild::daemon {

/// The compiled automata of the most recently used constraints. It is safe to use from any thread.
class AutomatonCache {
public:
    using Pointer = std::shared_ptr<const model::Automaton>;

    static constexpr std::size_t max_entries = 256;
    static constexpr std::size_t max_bytes = std::size_t{32} << 20;  ///< Constraints included.

    /// Returns null if the constraint is not cached. It never waits for a compilation.
    Pointer find(const model::Constraint& constraint);

    /// Throws RequestError.
    Pointer find_or_compile(const OutputConstraint& constraint);

private:
    struct Entry {
        model::Constraint constraint;
        Pointer automaton;
        std::size_t bytes;
    };

    std::mutex mutex_;
    std::list<Entry> entries_;  ///< The most recently used comes first.
    std::size_t bytes_ = 0;
};

}  // namespace coild::daemon
