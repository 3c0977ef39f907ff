// Sanitizers follow a switch of stacks only with Boost.Context's ucontext back end. Distributions
// build the library without it, so this file supplies the three functions that its headers leave
// out.
#include <boost/context/fiber.hpp>

namespace boost::context::detail {

fiber_activation_record*& fiber_activation_record::current() noexcept {
    thread_local fiber_activation_record thread_itself;
    thread_local fiber_activation_record* running = &thread_itself;
    return running;
}

fiber_activation_record_initializer::fiber_activation_record_initializer() noexcept = default;
fiber_activation_record_initializer::~fiber_activation_record_initializer() = default;

}  // namespace boost::context::detail
