#include "pipe/device/completion_signal.h"

#include <algorithm>
#include <mutex>
#include <tuple>

#include <boost/asio/post.hpp>

#include "pipe/device/opencl.h"

namespace coild::pipe {

/// What was posted may run after the signal is destroyed, so it reaches the signal through
/// this shared pointer, which the destructor clears.
struct CompletionSignal::Target {
    std::mutex mutex;
    CompletionSignal* signal = nullptr;
};

CompletionSignal::CompletionSignal(const Executor& executor)
    : target_(std::make_shared<Target>()), executor_(executor), advanced_(executor) {
    target_->signal = this;
}

CompletionSignal::~CompletionSignal() {
    const std::lock_guard lock(target_->mutex);
    target_->signal = nullptr;
}

CompletionSignal::Ticket CompletionSignal::signal_after(const cl::Event& event) {
    if (const cl::CommandQueue queue = event.getInfo<CL_EVENT_COMMAND_QUEUE>(); queue() != nullptr)
        queue.flush();
    waiter_.after(event, [this, ticket = ++issued_] {
        const Time now = std::chrono::steady_clock::now();
        boost::asio::post(executor_, [target = target_, ticket, now] {
            const std::lock_guard lock(target->mutex);  // A worker may be destroying the signal.
            CompletionSignal* signal = target->signal;
            if (signal == nullptr) return;
            // Completions are posted from two threads, so they may arrive out of order.
            signal->completed_ = std::max(signal->completed_, ticket);
            signal->times_.at(ticket % signal->times_.size()) = now;
            signal->advanced_.notify();
        });
    });
    return issued_;
}

bool CompletionSignal::wait(Ticket ticket, Time::duration timeout, const Yield& yield) {
    // The clock keeps running while the process is suspended. The timeout is cut into parts, so
    // that a suspension uses up only one of them and is not taken for a hung device.
    constexpr int parts = 8;
    for (int i = 0; i < parts && completed_ < ticket; i++) {
        const Time end = std::chrono::steady_clock::now() + timeout / parts;
        while (completed_ < ticket)
            if (!advanced_.wait_until(end, yield)) break;
    }
    return completed_ >= ticket;
}

}  // namespace coild::pipe
