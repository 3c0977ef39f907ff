// Steps an automaton on the host, by the description of its table alone.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "model/constraint/automaton.h"

namespace coild::tests::oracle {

/// A place in an automaton, which must outlive it. Throws if the table breaks its own rules.
class Stepper {
public:
    explicit Stepper(const model::Automaton& automaton) : words_(&automaton.words) {}

    /// Returns false, and stays where it is, if the automaton refuses.
    bool step(unsigned char byte);
    bool step(std::string_view bytes);

    model::Automaton::Ending ending() const;
    std::size_t plain_run() const { return column(model::Automaton::plain_run); }
    std::size_t lower_run() const { return column(model::Automaton::lower_run); }
    std::uint16_t state() const { return state_; }
    const std::vector<std::uint16_t>& stack() const { return stack_; }

private:
    std::uint16_t column(std::size_t index) const;

    const std::vector<std::uint16_t>* words_;
    std::uint16_t state_ = 0;
    std::vector<std::uint16_t> stack_;
};

/// Whether `text` is a whole output.
bool accepts(const model::Automaton& automaton, std::string_view text);

}  // namespace coild::tests::oracle
