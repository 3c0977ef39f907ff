#include "pipe/device/event_waiter.h"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "pipe/device/opencl.h"

namespace coild::pipe {

struct EventWaiter::State {
    void run() {
        std::unique_lock lock(mutex);
        while (true) {
            changed.wait(lock, [&] { return closed || !jobs.empty(); });
            if (closed) return;
            cl_event event = jobs.front().first();
            lock.unlock();
            clWaitForEvents(1, &event);
            lock.lock();
            if (!closed) jobs.front().second();
            jobs.pop_front();
        }
    }

    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::pair<cl::Event, std::function<void()>>> jobs;
    bool closed = false;
};

EventWaiter::EventWaiter() : state_(std::make_shared<State>()) {}

EventWaiter::~EventWaiter() {
    if (!thread_.joinable()) return;
    std::unique_lock lock(state_->mutex);
    state_->closed = true;
    const bool may_hang =
        !state_->jobs.empty() && status_of(state_->jobs.front().first) > CL_COMPLETE;
    lock.unlock();
    state_->changed.notify_one();
    if (may_hang)
        thread_.detach();
    else
        thread_.join();
}

void EventWaiter::after(const cl::Event& event, std::function<void()> action) {
    std::unique_lock lock(state_->mutex);
    // Oclgrind runs a queue when it is flushed, and crashes on calls from a second thread.
    if (state_->jobs.empty() && status_of(event) <= CL_COMPLETE) return action();
    if (!thread_.joinable()) thread_ = std::thread([state = state_] { state->run(); });
    state_->jobs.emplace_back(event, std::move(action));
    lock.unlock();
    state_->changed.notify_one();
}

}  // namespace coild::pipe
