#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "daemon/schema/error.h"
#include "pipe/api/task.h"
#include "pipe/async/coroutine.h"

namespace coild::daemon {

/// What all the tasks of a request have taken so far, for its line in the log.
struct Usage {
    std::uint64_t prompt_tokens = 0;
    std::uint64_t cached_tokens = 0;
    std::uint64_t completion_tokens = 0;
    std::optional<std::chrono::steady_clock::duration> first_token;
    std::string prompt;  ///< The start of the last one, if prompts are logged.
};

/// One request in flight. Its context sleeps here, and its protocol, its tasks or its deadline wake
/// it. The protocol makes one when the request arrives and keeps it until the last reply.
class Call {
public:
    using Clock = std::chrono::steady_clock;

    Call(const pipe::Executor& executor, pipe::ClientId client);

    pipe::ClientId client() const { return client_; }
    Clock::duration age() const { return Clock::now() - arrival_; }
    Usage& usage() { return usage_; }
    const Usage& usage() const { return usage_; }

    /// Sets the deadline, counted from arrival, unless an earlier one is set. Zero does nothing.
    void limit_time(std::chrono::milliseconds timeout);

    /// Ends the request with what it has so far.
    void cancel();
    bool cancelled() const { return cancelled_; }

    /// Ends the request with an error. The first one counts.
    void fail(RequestError error);

    /// Whether it has an error, or its deadline has passed.
    bool failed() const { return error_ || (timeout_ && age() >= *timeout_); }

    /// Throws RequestError if it has failed.
    void check() const;

    void wake() { signal_.notify(); }
    void wait(const pipe::Yield& yield);

private:
    pipe::Signal signal_;
    pipe::ClientId client_;
    Clock::time_point arrival_ = Clock::now();
    std::optional<std::chrono::milliseconds> timeout_;
    std::optional<RequestError> error_;
    Usage usage_;
    bool cancelled_ = false;
};

}  // namespace coild::daemon
