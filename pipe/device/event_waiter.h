#pragma once

#include <functional>
#include <memory>
#include <thread>

namespace cl {
class Event;
}

namespace coild::pipe {

/// A thread that waits for events, one after another. OpenCL has callbacks for this, but puts no
/// bound on their delay.
class EventWaiter {
public:
    EventWaiter();
    EventWaiter(const EventWaiter&) = delete;
    EventWaiter& operator=(const EventWaiter&) = delete;
    /// No action runs after this. It does not wait for an event that may never end.
    ~EventWaiter();

    /// Has the thread run `action`, which must not throw, once `event` has ended or failed. The
    /// event's queue must have been flushed.
    void after(const cl::Event& event, std::function<void()> action);

private:
    struct State;
    std::shared_ptr<State> state_;
    std::thread thread_;
};

}  // namespace coild::pipe
