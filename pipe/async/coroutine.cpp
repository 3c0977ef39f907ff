#include "pipe/async/coroutine.h"

#include <memory>
#include <new>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#ifdef BOOST_USE_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace coild::pipe {
namespace {

struct GuardedStack : boost::context::protected_fixedsize_stack {
    GuardedStack() : basic_protected_fixedsize_stack(std::size_t{256} << 10) {}

    /// Like operator new, it calls the new-handler for as long as there is no memory.
    boost::context::stack_context allocate() {
        for (;;) {
            try {
                return basic_protected_fixedsize_stack::allocate();
            } catch (const std::bad_alloc&) {
                const std::new_handler handler = std::get_new_handler();
                if (handler == nullptr) throw;
                handler();
            }
        }
    }

#ifdef BOOST_USE_ASAN
    // A coroutine's outermost frames never return, so AddressSanitizer would keep them poisoned and
    // report the next use of these addresses.
    void deallocate(boost::context::stack_context& stack) noexcept {
        __asan_unpoison_memory_region(static_cast<char*>(stack.sp) - stack.size, stack.size);
        basic_protected_fixedsize_stack::deallocate(stack);
    }
#endif
};

}  // namespace

void spawn(const Executor& executor, std::function<void(Yield)> body) {
    boost::asio::spawn(executor, std::allocator_arg, GuardedStack(), std::move(body),
                       [](const std::exception_ptr& error) {
                           if (error) std::rethrow_exception(error);
                       });
}

Signal::Signal(const Executor& executor)
    : timer_(executor, std::chrono::steady_clock::time_point::max()) {}

void Signal::notify() {
    timer_.cancel();
}

void Signal::wait(const Yield& yield) {
    boost::system::error_code cancelled;
    timer_.async_wait(yield[cancelled]);
}

bool Signal::wait_until(std::chrono::steady_clock::time_point deadline, const Yield& yield) {
    // The waiter sleeps on a timer of its own, and a handler on the signal's timer cancels that
    // one. The handler may run after this call has returned, so the two share the state.
    struct Sleep {
        boost::asio::steady_timer timer;
        boost::asio::cancellation_signal withdraw;
    };
    const std::shared_ptr<Sleep> sleep(new Sleep{{timer_.get_executor(), deadline}, {}});
    timer_.async_wait(boost::asio::bind_cancellation_slot(
        sleep->withdraw.slot(), [sleep](boost::system::error_code) { sleep->timer.cancel(); }));
    boost::system::error_code cancelled;
    sleep->timer.async_wait(yield[cancelled]);
    if (!cancelled) sleep->withdraw.emit(boost::asio::cancellation_type::terminal);
    return static_cast<bool>(cancelled);
}

}  // namespace coild::pipe
