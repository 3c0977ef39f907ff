#include "pipe/device/completion_signal.h"

#include <algorithm>
#include <mutex>
#include <tuple>

#include <boost/asio/post.hpp>

#include "pipe/device/opencl.h"

namespace coild::pipe {

/// A driver's callback may come after the signal is destroyed, so it reaches the signal through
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

CompletionSignal::Ticket CompletionSignal::signal_after(cl::Event& event) {
    struct Completion {
        std::shared_ptr<Target> target;
        Ticket ticket;

        void operator()() const {
            const std::lock_guard lock(target->mutex);  // A worker may be destroying the signal.
            if (target->signal == nullptr) return;
            target->signal->completed_ = std::max(target->signal->completed_, ticket);
            target->signal->advanced_.notify();
        }
    };
    auto owned = std::make_unique<Completion>(Completion{target_, ++issued_});
    event.setCallback(
        CL_COMPLETE,
        [](cl_event, cl_int, void* data) {
            const std::unique_ptr<Completion> completion(static_cast<Completion*>(data));
            const std::lock_guard lock(completion->target->mutex);
            if (completion->target->signal != nullptr)
                boost::asio::post(completion->target->signal->executor_, *completion);
        },
        owned.get());
    std::ignore = owned.release();
    return issued_;
}

bool CompletionSignal::wait(Ticket ticket, std::chrono::steady_clock::time_point deadline,
                            const Yield& yield) {
    while (completed_ < ticket)
        if (!advanced_.wait_until(deadline, yield)) return completed_ >= ticket;
    return true;
}

}  // namespace coild::pipe
