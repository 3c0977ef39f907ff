#include "daemon/service/request_handle.h"

#include <fmt/core.h>

namespace coild::daemon {

RequestHandle::RequestHandle(const pipe::Executor& executor, pipe::ClientId client,
                             pipe::SenderId sender)
    : signal_(executor), client_(client), sender_(sender) {}

void RequestHandle::limit_time(std::chrono::milliseconds timeout) {
    if (timeout.count() > 0 && (!timeout_ || timeout < *timeout_)) timeout_ = timeout;
}

void RequestHandle::cancel() {
    cancelled_ = true;
    wake();
}

void RequestHandle::fail(RequestError error) {
    if (!error_) error_ = std::move(error);
    wake();
}

void RequestHandle::check() const {
    if (error_) throw RequestError(*error_);
    if (failed()) {
        throw RequestError(errors::deadline_exceeded,
                           fmt::format("The request did not end within {} ms. Ask for fewer "
                                       "tokens, or allow more time.",
                                       timeout_->count()));
    }
}

void RequestHandle::wait(const pipe::Yield& yield) {
    if (timeout_) {
        signal_.wait_until(arrival_ + *timeout_, yield);
    } else {
        signal_.wait(yield);
    }
}

}  // namespace coild::daemon
