#include "daemon/service/call.h"

#include <fmt/core.h>

namespace coild::daemon {

Call::Call(const pipe::Executor& executor, pipe::ClientId client)
    : signal_(executor), client_(client) {}

void Call::limit_time(std::chrono::milliseconds timeout) {
    if (timeout.count() > 0 && (!timeout_ || timeout < *timeout_)) timeout_ = timeout;
}

void Call::cancel() {
    cancelled_ = true;
    wake();
}

void Call::fail(RequestError error) {
    if (!error_) error_ = std::move(error);
    wake();
}

void Call::check() const {
    if (error_) throw RequestError(*error_);
    if (failed()) {
        throw RequestError(errors::deadline_exceeded,
                           fmt::format("The request did not end within {} ms. Ask for fewer "
                                       "tokens, or allow more time.",
                                       timeout_->count()));
    }
}

void Call::wait(const pipe::Yield& yield) {
    if (timeout_) {
        signal_.wait_until(arrival_ + *timeout_, yield);
    } else {
        signal_.wait(yield);
    }
}

}  // namespace coild::daemon
