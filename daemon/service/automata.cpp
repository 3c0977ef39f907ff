#include "daemon/service/automata.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "daemon/schema/error.h"
#include "model/io/utf8.h"

namespace coild::daemon {
namespace {

Automata::Pointer compile_or_refuse(const OutputForm& form) {
    try {
        return std::make_shared<const model::Automaton>(model::compile(form.constraint));
    } catch (const std::runtime_error& error) {
        throw RequestError(errors::invalid_request,
                           fmt::format("\"{}\" cannot be enforced. {}", form.field,
                                       model::repair_utf8(error.what())),
                           std::string(form.field));
    }
}

}  // namespace

Automata::Pointer Automata::find(const model::Constraint& constraint) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, constraint, &Entry::constraint);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->automaton;
}

Automata::Pointer Automata::find_or_compile(const OutputForm& form) {
    if (Pointer known = find(form.constraint)) return known;
    Pointer automaton = compile_or_refuse(form);
    Entry entry{form.constraint, automaton, std::span(automaton->words).size_bytes()};
    for (const auto& parts : form.constraint.alternatives) {
        for (const model::ConstraintPart& part : parts)
            entry.bytes += sizeof(part) + part.text.size();
    }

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
