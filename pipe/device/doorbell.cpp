#include "pipe/device/doorbell.h"

#include <algorithm>
#include <mutex>

#include <boost/asio/post.hpp>

#include "pipe/device/opencl.h"

namespace coild::pipe {

/// What callbacks hold on to, as they may come late, or never.
struct Doorbell::Wire {
    std::mutex mutex;
    Doorbell* doorbell = nullptr;
};

Doorbell::Doorbell(const Executor& executor)
    : wire_(std::make_shared<Wire>()), executor_(executor), rang_(executor) {
    wire_->doorbell = this;
}

Doorbell::~Doorbell() {
    const std::lock_guard lock(wire_->mutex);
    wire_->doorbell = nullptr;
}

Doorbell::Ticket Doorbell::ring_after(cl::Event& event) {
    struct Ring {
        std::shared_ptr<Wire> wire;
        Ticket ticket;

        void operator()() const {
            if (wire->doorbell == nullptr) return;
            wire->doorbell->rung_ = std::max(wire->doorbell->rung_, ticket);
            wire->doorbell->rang_.notify();
        }
    };
    auto owned = std::make_unique<Ring>(Ring{wire_, ++issued_});
    event.setCallback(
        CL_COMPLETE,
        [](cl_event, cl_int, void* data) {
            const std::unique_ptr<Ring> ring(static_cast<Ring*>(data));
            const std::lock_guard lock(ring->wire->mutex);
            if (ring->wire->doorbell != nullptr)
                boost::asio::post(ring->wire->doorbell->executor_, *ring);
        },
        owned.get());
    std::ignore = owned.release();
    return issued_;
}

bool Doorbell::wait(Ticket ticket, std::chrono::steady_clock::time_point deadline,
                    const Yield& yield) {
    while (rung_ < ticket)
        if (!rang_.wait_until(deadline, yield)) return rung_ >= ticket;
    return true;
}

}  // namespace coild::pipe
