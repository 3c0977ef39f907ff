#include "daemon/service/automaton_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "daemon/schema/error.h"

namespace coild::daemon {
namespace {

AutomatonCache::Pointer compile_or_refuse(const OutputConstraint& constraint) {
    try {
        return std::make_shared<const model::Automaton>(model::compile(constraint.definition));
    } catch (const std::runtime_error& error) {
        throw RequestError(
            errors::invalid_request,
            fmt::format("\"{}\" cannot be enforced. {}", constraint.field, error.what()),
            std::string(constraint.field));
    }
}

}  // namespace

AutomatonCache::Pointer AutomatonCache::find(const model::Constraint& constraint) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, constraint, &Entry::constraint);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->automaton;
}

AutomatonCache::Pointer AutomatonCache::find_or_compile(const OutputConstraint& constraint) {
    if (Pointer known = find(constraint.definition)) return known;
    Pointer automaton = compile_or_refuse(constraint);
    Entry entry{constraint.definition, automaton,
                std::span(automaton->words).size_bytes() + constraint.definition.bytes()};

    const std::scoped_lock lock(mutex_);
    bytes_ += entry.bytes;
    entries_.push_front(std::move(entry));
    while (entries_.size() > max_entries || bytes_ > max_bytes) {
        bytes_ -= entries_.back().bytes;
        entries_.pop_back();
    }
    return automaton;
}

}  // namespace coild::daemon
