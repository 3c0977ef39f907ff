#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "daemon/schema/error.h"
#include "daemon/service/result.h"
#include "pipe/api/task.h"
#include "pipe/async/coroutine.h"

namespace coild::daemon {

/// A request's hold on the model that it names.
struct ModelUse {
    std::shared_ptr<ServedModel> model;  ///< The model stays loaded while any copy of this lasts.
    std::string name;                    ///< The model's or the adapter's.
    std::uint32_t adapter = 0;           ///< As in pipe::Task.
};

/// The state of one request in flight. A protocol creates it when the request arrives, and keeps it
/// until the last reply. The request's coroutine sleeps in wait() until its protocol, one of its
/// tasks or its deadline wakes it.
class RequestHandle {
public:
    using Clock = std::chrono::steady_clock;

    RequestHandle(const pipe::Executor& executor, pipe::ClientId client, pipe::SenderId sender);

    pipe::ClientId client() const { return client_; }
    /// Whose limits and turns the request uses: its key's, or else its peer's.
    pipe::SenderId sender() const { return sender_; }
    void set_sender(pipe::SenderId sender) { sender_ = sender; }

    Clock::duration age() const { return Clock::now() - arrival_; }
    Usage& usage() { return usage_; }
    const Usage& usage() const { return usage_; }

    /// Empty until Service::model_for() has been called.
    ModelUse& use() { return use_; }
    const ModelUse& use() const { return use_; }

    /// The prompt's text for the request's line in the log. It is empty unless `log_prompts` is
    /// set.
    const std::string& logged_prompt() const { return logged_prompt_; }
    void set_logged_prompt(std::string text) { logged_prompt_ = std::move(text); }

    /// Sets the deadline, counted from arrival, unless an earlier one is set. Zero does nothing.
    void limit_time(std::chrono::milliseconds timeout);

    /// Ends the request with what it has produced so far.
    void cancel();
    bool cancelled() const { return cancelled_; }

    /// Ends the request with an error. Only the first error counts.
    void fail(RequestError error);

    /// Whether the request has an error, or its deadline has passed.
    bool failed() const { return error_ || (timeout_ && age() >= *timeout_); }

    /// Throws RequestError if the request has failed.
    void check() const;

    void wake() { signal_.notify(); }
    void wait(const pipe::Yield& yield);

private:
    pipe::Signal signal_;
    pipe::ClientId client_;
    pipe::SenderId sender_;
    Clock::time_point arrival_ = Clock::now();
    std::optional<std::chrono::milliseconds> timeout_;
    std::optional<RequestError> error_;
    Usage usage_;
    ModelUse use_;
    std::string logged_prompt_;
    bool cancelled_ = false;
};

}  // namespace coild::daemon
