#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/net/outbox.h"
#include "daemon/protocols/http/message.h"
#include "daemon/schema/error.h"
#include "pipe/async/coroutine.h"

namespace coild::daemon::http {

inline constexpr std::string_view json_type = "application/json";

/// The answer to one request. It is given in one of three ways: whole, as JSON in parts, or as
/// server-sent events. Only add_json() and add_event() yield, and only to let a client catch up.
class Response {
public:
    /// What a response needs of its connection.
    struct Link {
        Outbox& outbox;
        std::function<bool()> may_stay_open;
        std::function<void()> wait_for_room;  ///< Yields. Throws if the request has to end.
    };

    Response(const Request& request, Link link) : request_(request), link_(std::move(link)) {}
    Response(const Response&) = delete;
    Response& operator=(const Response&) = delete;

    /// `value` must hold no line end.
    void add_header(std::string_view name, std::string_view value);

    void send(std::string_view content_type, std::string_view body, unsigned status = 200);

    /// A short document is still sent whole; a long one is never held whole.
    void add_json(std::string_view part);

    /// Whenever no event has gone out for `ping`, a comment line tells proxies that one will.
    void begin_events(const pipe::Executor& executor, std::chrono::milliseconds ping);
    void add_event(std::string_view data);

    /// Follows the last part or event.
    void end();

    /// Ends the response with this error, as well as what has been sent so far allows.
    void fail(const RequestError& error);

    /// Once it has ended: whether another request may follow.
    bool stays_open() const { return stays_open_; }

private:
    using Clock = std::chrono::steady_clock;

    void begin_chunks(std::string_view content_type);
    void write_head(unsigned status);
    void write_chunk(std::string_view bytes);
    void write_event(std::string_view data);
    void schedule_ping(std::chrono::milliseconds interval);

    const Request& request_;
    Link link_;
    std::string headers_;
    std::string unsent_json_;
    std::shared_ptr<boost::asio::steady_timer> ping_timer_;  ///< Set while events are being sent.
    Clock::time_point last_write_;
    bool begun_ = false;
    bool stays_open_ = false;
};

/// A whole response for a client that has not been heard and will not be.
std::string refusal(const RequestError& error);

}  // namespace coild::daemon::http
