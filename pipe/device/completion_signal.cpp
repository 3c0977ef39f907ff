#include "pipe/device/completion_signal.h"

#include <algorithm>
#include <mutex>

#include <boost/asio/post.hpp>

#include "pipe/device/opencl.h"

namespace coild::pipe {

/// What callbacks hold on to, as they may come late, or never.
struct CompletionSignal::Wire {
    std::mutex mutex;
    CompletionSignal* completions = nullptr;
};

CompletionSignal::CompletionSignal(const Executor& executor)
    : wire_(std::make_shared<Wire>()), executor_(executor), rang_(executor) {
    wire_->completions = this;
}

CompletionSignal::~CompletionSignal() {
    const std::lock_guard lock(wire_->mutex);
    wire_->completions = nullptr;
}

CompletionSignal::Ticket CompletionSignal::signal_after(cl::Event& event) {
    struct Ring {
        std::shared_ptr<Wire> wire;
        Ticket ticket;

        void operator()() const {
            if (wire->completions == nullptr) return;
            wire->completions->rung_ = std::max(wire->completions->rung_, ticket);
            wire->completions->rang_.notify();
        }
    };
    auto owned = std::make_unique<Ring>(Ring{wire_, ++issued_});
    event.setCallback(
        CL_COMPLETE,
        [](cl_event, cl_int, void* data) {
            const std::unique_ptr<Ring> ring(static_cast<Ring*>(data));
            const std::lock_guard lock(ring->wire->mutex);
            if (ring->wire->completions != nullptr)
                boost::asio::post(ring->wire->completions->executor_, *ring);
        },
        owned.get());
    std::ignore = owned.release();
    return issued_;
}

bool CompletionSignal::wait(Ticket ticket, std::chrono::steady_clock::time_point deadline,
                            const Yield& yield) {
    while (rung_ < ticket)
        if (!rang_.wait_until(deadline, yield)) return rung_ >= ticket;
    return true;
}

}  // namespace coild::pipe
