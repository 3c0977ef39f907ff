#include "daemon/protocols/http/response.h"

#include <fmt/chrono.h>

#include <ctime>
#include <utility>

namespace coild::daemon::http {
namespace {

constexpr std::size_t max_whole_json_bytes = std::size_t{1} << 20;

/// Adds the headers that every response with this status has, and formats them all.
std::string finish_headers(unsigned status, Headers headers, bool stays_open) {
    headers.emplace_back("Date",
                         fmt::format("{:%a, %d %b %Y %T} GMT", fmt::gmtime(std::time(nullptr))));
    headers.emplace_back("Cache-Control", "no-store");
    headers.emplace_back("X-Content-Type-Options", "nosniff");
    if (status == 401) headers.emplace_back("WWW-Authenticate", "Bearer");
    if (status == 429 || status == 503) headers.emplace_back("Retry-After", "1");
    headers.emplace_back("Connection", stays_open ? "keep-alive" : "close");
    return format_response_headers(status, headers);
}

void describe_body(Headers& headers, std::string_view type, std::string_view body) {
    headers.emplace_back("Content-Type", type);
    headers.emplace_back("Content-Length", std::to_string(body.size()));
}

}  // namespace

std::string event(std::string_view data, std::string_view name) {
    return name.empty() ? fmt::format("data: {}\n\n", data)
                        : fmt::format("event: {}\ndata: {}\n\n", name, data);
}

void Response::add_header(std::string_view name, std::string_view value) {
    headers_.emplace_back(name, value);
}

void Response::send(std::string_view content_type, std::string_view body, unsigned status) {
    // Once the headers are out, it is too late to answer that memory has run out.
    constexpr std::size_t usual_header_bytes = 1024;
    transport_.output.reserve(usual_header_bytes + body.size());
    if (status != 204) describe_body(headers_, content_type, body);
    write_headers(status);
    if (request_.method != "HEAD") transport_.output.add(body);
}

void Response::add_json(std::string_view part) {
    unsent_json_ += part;
    if (unsent_json_.size() <= max_whole_json_bytes) return;
    if (!begun_) begin_chunks(json_type);
    write_chunk(std::exchange(unsent_json_, {}));
    transport_.wait_for_room();
}

void Response::begin_events(std::chrono::milliseconds ping_interval, StreamFormat format) {
    add_header("X-Accel-Buffering", "no");  // nginx would otherwise hold the events back.
    stream_ = std::move(format);
    held_.emplace();
    begin_chunks(stream_.content_type);
    sends_events_ = true;
    schedule_ping(ping_interval);
}

void Response::add_event(std::string_view bytes) {
    constexpr std::size_t max_held_bytes = std::size_t{64} << 10;
    if (held_ && (transport_.has_first_token() || held_->size() > max_held_bytes)) release_held();
    write_chunk(bytes);
    transport_.wait_for_room();
}

void Response::end() {
    if (!begun_) return send(json_type, unsent_json_);
    release_held();
    write_chunk(sends_events_ ? stream_.last_event : unsent_json_);
    ping_timer_.cancel();
    if (!request_.is_http_1_0) transport_.output.add(format_last_chunk());
}

void Response::fail(const RequestError& error) {
    // OpenAI's clients would send these requests twice more, and get the same result.
    if (error.code == errors::deadline_exceeded || error.code == errors::non_finite)
        add_header("X-Should-Retry", "false");
    if (!begun_) return send(json_type, error_format_(error), status_of(error.code));
    if (sends_events_) {
        write_chunk(stream_.failure(error));
        return end();
    }
    stays_open_ = false;  // The missing last chunk tells the client that the JSON is cut short.
}

void Response::begin_chunks(std::string_view content_type) {
    add_header("Content-Type", content_type);
    if (!request_.is_http_1_0) add_header("Transfer-Encoding", "chunked");
    write_headers(200);
    last_write_ = Clock::now();
}

void Response::write_headers(unsigned status) {
    begun_ = true;
    // HTTP/1.0 has no chunks, so a body of unknown length ends with the connection.
    stays_open_ = request_.keep_alive && !request_.is_http_1_0 && transport_.may_stay_open();
    write(finish_headers(status, std::move(headers_), stays_open_));
}

void Response::write_chunk(std::string_view bytes) {
    if (bytes.empty()) return;  // An empty chunk would end the body.
    last_write_ = Clock::now();
    if (request_.is_http_1_0) return write(bytes);
    write(format_chunk(bytes));
}

void Response::write(std::string_view bytes) {
    if (held_)
        *held_ += bytes;
    else
        transport_.output.add(bytes);
}

void Response::release_held() {
    if (const auto held = std::exchange(held_, std::nullopt)) transport_.output.add(*held);
}

void Response::schedule_ping(std::chrono::milliseconds interval) {
    const auto delay =
        std::chrono::ceil<std::chrono::milliseconds>(last_write_ + interval - Clock::now());
    ping_timer_.start(transport_.executor, delay, [this, interval] {
        if (Clock::now() >= last_write_ + interval) {
            release_held();
            if (!transport_.output.full()) write_chunk(stream_.ping);
            last_write_ = Clock::now();
        }
        schedule_ping(interval);
    });
}

std::string refusal(const RequestError& error) {
    const std::string body = error_json(error);
    Headers headers;
    describe_body(headers, json_type, body);
    return finish_headers(status_of(error.code), std::move(headers), false) + body;
}

}  // namespace coild::daemon::http
