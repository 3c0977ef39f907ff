#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>

#include "daemon/service/output_form.h"

namespace coild::daemon {

/// The automata of the constraints that were used last. Safe to use from any thread.
class Automata {
public:
    using Pointer = std::shared_ptr<const model::Automaton>;

    static constexpr std::size_t max_entries = 256;
    static constexpr std::size_t max_bytes = std::size_t{32} << 20;  ///< Constraints included.

    /// Null if it is not here. It never waits for a compilation.
    Pointer find(const model::Constraint& constraint);

    /// Throws RequestError.
    Pointer find_or_compile(const OutputForm& form);

private:
    struct Entry {
        model::Constraint constraint;
        Pointer automaton;
        std::size_t bytes;
    };

    std::mutex mutex_;
    std::list<Entry> entries_;  ///< The last used comes first.
    std::size_t bytes_ = 0;
};

}  // namespace coild::daemon
