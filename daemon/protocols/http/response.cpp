#include "daemon/protocols/http/response.h"

#include <fmt/core.h>

#include <array>
#include <ctime>
#include <utility>

#include "daemon/protocols/http/errors.h"

namespace coild::daemon::http {
namespace {

constexpr std::size_t max_whole_json_bytes = std::size_t{1} << 20;

/// `headers` has a line end after each.
std::string response_head(unsigned status, std::string_view headers, bool stays_open) {
    const std::time_t now = std::time(nullptr);
    std::tm utc{};
    std::array<char, 32> date{};
    std::strftime(date.data(), date.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &utc));

    std::string_view advice;
    if (status == 401) advice = "WWW-Authenticate: Bearer\r\n";
    if (status == 429 || status == 503) advice = "Retry-After: 1\r\n";
    return fmt::format(
        "HTTP/1.1 {} {}\r\nDate: {}\r\nCache-Control: no-store\r\n"
        "X-Content-Type-Options: nosniff\r\n{}{}Connection: {}\r\n\r\n",
        status, reason_phrase(status), date.data(), headers, advice,
        stays_open ? "keep-alive" : "close");
}

std::string content_headers(std::string_view type, std::string_view body) {
    return fmt::format("Content-Type: {}\r\nContent-Length: {}\r\n", type, body.size());
}

}  // namespace

void Response::add_header(std::string_view name, std::string_view value) {
    headers_ += fmt::format("{}: {}\r\n", name, value);
}

void Response::send(std::string_view content_type, std::string_view body, unsigned status) {
    if (status != 204) headers_ += content_headers(content_type, body);
    write_head(status);
    if (request_.method != "HEAD") link_.outbox.add(body);
}

void Response::add_json(std::string_view part) {
    unsent_json_ += part;
    if (unsent_json_.size() <= max_whole_json_bytes) return;
    if (!begun_) begin_chunks(json_type);
    write_chunk(std::exchange(unsent_json_, {}));
    link_.wait_for_room();
}

void Response::begin_events(const pipe::Executor& executor, std::chrono::milliseconds ping) {
    add_header("X-Accel-Buffering", "no");  // nginx would otherwise hold the events back.
    begin_chunks("text/event-stream; charset=utf-8");
    ping_timer_ = std::make_shared<boost::asio::steady_timer>(executor);
    schedule_ping(ping);
}

void Response::add_event(std::string_view data) {
    write_event(data);
    link_.wait_for_room();
}

void Response::end() {
    if (!begun_) return send(json_type, unsent_json_);
    ping_timer_ ? write_event("[DONE]") : write_chunk(unsent_json_);
    ping_timer_.reset();
    if (!request_.is_http_1_0) link_.outbox.add("0\r\n\r\n");
}

void Response::fail(const RequestError& error) {
    // OpenAI's clients would send these twice more, for the same result.
    if (error.code == errors::deadline_exceeded || error.code == errors::non_finite)
        add_header("X-Should-Retry", "false");
    if (!begun_) return send(json_type, error_json(error), status_of(error.code));
    if (ping_timer_) {
        write_event(error_json(error));
        return end();
    }
    stays_open_ = false;  // The missing last chunk tells the client that the JSON is cut short.
}

void Response::begin_chunks(std::string_view content_type) {
    add_header("Content-Type", content_type);
    if (!request_.is_http_1_0) add_header("Transfer-Encoding", "chunked");
    write_head(200);
    last_write_ = Clock::now();
}

void Response::write_head(unsigned status) {
    begun_ = true;
    // HTTP/1.0 has no chunks, so a body of unknown length ends with the connection.
    stays_open_ = request_.keep_alive && !request_.is_http_1_0 && link_.may_stay_open();
    link_.outbox.add(response_head(status, headers_, stays_open_));
}

void Response::write_chunk(std::string_view bytes) {
    if (bytes.empty()) return;  // An empty chunk would end the body.
    last_write_ = Clock::now();
    if (request_.is_http_1_0) return link_.outbox.add(bytes);
    link_.outbox.add(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
}

void Response::write_event(std::string_view data) {
    write_chunk(fmt::format("data: {}\n\n", data));
}

void Response::schedule_ping(std::chrono::milliseconds interval) {
    ping_timer_->expires_at(last_write_ + interval);
    ping_timer_->async_wait([this, interval, timer = std::weak_ptr(ping_timer_)](
                                const boost::system::error_code& /*error*/) {
        if (timer.expired()) return;
        if (Clock::now() >= last_write_ + interval) {
            if (!link_.outbox.full()) write_chunk(": waiting\n\n");
            last_write_ = Clock::now();
        }
        schedule_ping(interval);
    });
}

std::string refusal(const RequestError& error) {
    const std::string body = error_json(error);
    return response_head(status_of(error.code), content_headers(json_type, body), false) + body;
}

}  // namespace coild::daemon::http
