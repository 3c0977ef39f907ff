#include "tests/oracle/automaton.h"

#include <stdexcept>

namespace coild::tests::oracle {

using model::Automaton;

std::uint16_t Stepper::column(std::size_t index) const {
    return words_->at(Automaton::header_words + std::size_t{state_} * Automaton::row_words + index);
}

Automaton::Ending Stepper::ending() const {
    return static_cast<Automaton::Ending>(column(Automaton::ending));
}

bool Stepper::step(unsigned char byte) {
    const std::size_t exception = column(Automaton::edges_low) +
                                  (std::size_t{column(Automaton::edges_high)} << 16) +
                                  std::size_t{2} * words_->at(byte);
    const std::uint16_t edge =
        words_->at(exception) == state_ ? words_->at(exception + 1) : column(Automaton::usual_edge);
    const int action = edge >> Automaton::target_bits;
    const auto target = static_cast<std::uint16_t>(edge % (1 << Automaton::target_bits));
    if (action == Automaton::refuse) return false;
    if (action == Automaton::call) stack_.push_back(state_);
    if (stack_.size() > Automaton::max_depth) throw std::logic_error("The stack is too deep.");
    if (action != Automaton::leave) {
        state_ = target;
        return true;
    }
    if (stack_.empty()) throw std::logic_error("There is no call to leave.");
    state_ = stack_.back();
    stack_.pop_back();
    std::size_t at =
        column(Automaton::returns_low) + (std::size_t{column(Automaton::returns_high)} << 16);
    while (words_->at(at) != target) at += 2;
    state_ = words_->at(at + 1);
    return true;
}

bool Stepper::step(std::string_view bytes) {
    Stepper ahead = *this;
    for (const char byte : bytes)
        if (!ahead.step(static_cast<unsigned char>(byte))) return false;
    *this = std::move(ahead);
    return true;
}

bool accepts(const Automaton& automaton, std::string_view text) {
    Stepper stepper(automaton);
    return stepper.step(text) && stepper.ending() != Automaton::unfinished;
}

}  // namespace coild::tests::oracle
