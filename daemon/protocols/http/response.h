#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/net/timer.h"
#include "daemon/net/write_queue.h"
#include "daemon/protocols/http/errors.h"
#include "daemon/protocols/http/message.h"
#include "daemon/schema/error.h"
#include "daemon/schema/json.h"

namespace coild::daemon::http {

inline constexpr std::string_view json_type = "application/json";

/// The bytes of one server-sent event.
std::string event(std::string_view data, std::string_view name = "");

struct StreamFormat {
    std::function<std::string(const RequestError&)> failure;  ///< Gives the event for an error.
    std::string last_event;                                   ///< It follows even an error.
    std::string_view content_type = "text/event-stream; charset=utf-8";
    std::string_view ping = ": waiting\n\n";  ///< It keeps proxies from closing a silent stream.
};

/// The answer to one request. It is sent in one of three ways: whole, as JSON in parts, or as
/// a stream of events. Only add_json() and add_event() yield, and only to let the client catch up.
class Response {
public:
    /// What a response needs from its connection.
    struct Transport {
        pipe::Executor executor;
        WriteQueue& output;
        std::function<bool()> may_stay_open;
        std::function<bool()> has_first_token;
        std::function<void()> wait_for_room;  ///< Yields. Throws if the request has to end.
    };

    Response(const Request& request, Transport transport)
        : request_(request), transport_(std::move(transport)) {}
    Response(const Response&) = delete;
    Response& operator=(const Response&) = delete;

    void set_error_format(ErrorFormat format) { error_format_ = format; }

    /// `value` must hold no line end.
    void add_header(std::string_view name, std::string_view value);

    void send(std::string_view content_type, std::string_view body, unsigned status = 200);
    void send_json(const Json& body) { send(json_type, to_line(body)); }

    /// Appends text to a JSON document. A short document is still sent whole, and a long one is
    /// sent in chunks as it grows.
    void add_json(std::string_view part);

    /// Nothing is sent before the first token, ping or end. Until then, a proxy can still give the
    /// request to another daemon if this one dies.
    void begin_events(std::chrono::milliseconds ping_interval, StreamFormat format);
    void add_event(std::string_view bytes);

    /// Must follow the last part or event.
    void end();

    /// Ends the response with this error, in whatever way is still possible after what has been
    /// sent.
    void fail(const RequestError& error);

    /// Once the response has ended, this says whether another request may follow.
    bool stays_open() const { return stays_open_; }

private:
    using Clock = std::chrono::steady_clock;

    void begin_chunks(std::string_view content_type);
    void write_headers(unsigned status);
    void write_chunk(std::string_view bytes);
    void write(std::string_view bytes);
    void release_held();
    void schedule_ping(std::chrono::milliseconds interval);

    const Request& request_;
    Transport transport_;
    Headers headers_;
    std::string unsent_json_;
    std::optional<std::string> held_;  ///< The start of a stream, while it is held back.
    ErrorFormat error_format_ = error_json;
    StreamFormat stream_;
    Timer ping_timer_;
    Clock::time_point last_write_;
    bool begun_ = false;
    bool sends_events_ = false;
    bool stays_open_ = false;
};

/// A whole response for a connection that is closed without reading its request.
std::string refusal(const RequestError& error);

}  // namespace coild::daemon::http
