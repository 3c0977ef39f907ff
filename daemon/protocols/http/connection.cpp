#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <optional>

#include "daemon/protocols/http/protocol.h"
#include "daemon/protocols/http/read_buffer.h"
#include "daemon/service/failure.h"
#include "pipe/async/memory_reserve.h"

namespace coild::daemon::http {
namespace {

/// Answers one socket's requests, one after another.
class HttpConnection final : public Connection {
public:
    HttpConnection(std::shared_ptr<const Routes> routes, Service& service, pipe::ClientId client,
                   Socket socket);

    void run(const pipe::Yield& yield) override;
    void drain() override;
    void stop(const RequestError& reason) override;
    void hang_up() override;

private:
    using Clock = RequestHandle::Clock;

    bool wait_for_request(std::chrono::milliseconds timeout, const pipe::Yield& yield);
    bool serve_request(const pipe::Yield& yield);
    void read(RequestParser& parser, RequestParser::Part part, const pipe::Yield& yield);
    bool wait_for_input(Clock::time_point deadline, const pipe::Yield& yield);
    bool wait_for_room(const pipe::Yield& yield);
    void fail_request_if_over();
    void linger(const pipe::Yield& yield);

    std::shared_ptr<const Routes> routes_;
    Service& service_;
    pipe::ClientId client_;
    Socket socket_;
    pipe::Signal changed_;  ///< Wakes run().
    ReadBuffer input_;
    WriteQueue output_;
    std::optional<RequestHandle> handle_;
    std::optional<RequestError> stopped_;
    bool opened_during_drain_;
    bool draining_ = false;
    bool left_unread_ = false;  ///< The last request was answered before all of it had come.
    bool writing_ = true;
};

HttpConnection::HttpConnection(std::shared_ptr<const Routes> routes, Service& service,
                               pipe::ClientId client, Socket socket)
    : routes_(std::move(routes)),
      service_(service),
      client_(client),
      socket_(std::move(socket)),
      changed_(socket_.get_executor()),
      input_(socket_,
             [this] {
                 fail_request_if_over();
                 changed_.notify();
             }),
      output_(socket_, service.limits().max_unsent_bytes,
              [this](bool full) {
                  service_.set_paused(client_, full);
                  if (handle_) handle_->wake();
                  changed_.notify();
              }),
      opened_during_drain_(service.draining()) {
    // This makes the kernel drop a client that stops reading.
    const auto timeout_ms = static_cast<unsigned>(service.limits().http_idle_timeout.count());
    setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms,
               sizeof timeout_ms);
}

void HttpConnection::run(const pipe::Yield& yield) {
    pipe::spawn(socket_.get_executor(), [this](const pipe::Yield& writer_yield) {
        if (!output_.run(writer_yield)) hang_up();
        writing_ = false;
        changed_.notify();
    });
    auto timeout = service_.limits().http_header_timeout;
    while (wait_for_request(timeout, yield) && serve_request(yield) && wait_for_room(yield))
        timeout = service_.limits().http_idle_timeout;
    output_.close();
    while (writing_) changed_.wait(yield);
    if (left_unread_ || !input_.bytes().empty()) linger(yield);
    hang_up();
    while (input_.reading()) changed_.wait(yield);
}

void HttpConnection::drain() {
    draining_ = true;
    changed_.notify();
}

void HttpConnection::stop(const RequestError& reason) {
    if (!stopped_) stopped_ = reason;
    fail_request_if_over();
    changed_.notify();
}

void HttpConnection::hang_up() {
    stop({errors::cancelled, "The client is gone."});
    boost::system::error_code ignored;
    socket_.close(ignored);
}

bool HttpConnection::wait_for_request(std::chrono::milliseconds timeout, const pipe::Yield& yield) {
    const auto deadline = Clock::now() + timeout;
    std::string& input = input_.bytes();
    do {
        input.erase(0, input.find_first_not_of("\r\n"));  // Some clients end a body with these.
        if (!input.empty()) return true;
    } while (!draining_ && !stopped_ && wait_for_input(deadline, yield));
    return false;
}

/// Returns whether another request may follow.
bool HttpConnection::serve_request(const pipe::Yield& yield) {
    const Limits& limits = service_.limits();
    Request request;
    RequestParser parser(request, limits.http_max_header_bytes, limits.max_line_bytes);
    const auto may_stay_open = [&] { return parser.done() && !service_.draining() && !stopped_; };
    RequestHandle& handle =
        handle_.emplace(socket_.get_executor(), client_, service_.peer(client_).sender());
    const auto wait_for_client = [&] {
        while (output_.full()) {
            handle.check();
            handle.wait(yield);
        }
    };
    const auto has_first_token = [&] { return handle.usage().first_token.has_value(); };
    Response response(request, {socket_.get_executor(), output_, may_stay_open, has_first_token,
                                wait_for_client});
    const Exchange exchange{service_, request, response, handle, yield};

    std::string_view op = "unknown";
    std::optional<RequestError> failure;
    try {
        read(parser, RequestParser::Part::headers, yield);
        const Route& route = find_route(*routes_, exchange);
        op = route.op;
        check_key(route, exchange);
        if (opened_during_drain_ && route.method == "POST") throw shutting_down();
        const bool is_waiting = lower_case(request.header("expect")) == "100-continue";
        if (is_waiting && !request.is_http_1_0 && !parser.done())
            output_.add("HTTP/1.1 100 Continue\r\n\r\n");
        read(parser, RequestParser::Part::body, yield);
        input_.read_more();
        fail_request_if_over();
        if (route.method == "POST") pipe::require_memory();
        route.answer(exchange);
    } catch (const std::exception& error) {
        failure = failure_of(error);
    }
    if (failure) response.fail(*failure);
    service_.report("http", op, handle, failure ? &*failure : nullptr);
    handle_.reset();
    left_unread_ = !parser.done();
    return response.stays_open() && !service_.draining();
}

void HttpConnection::read(RequestParser& parser, RequestParser::Part part,
                          const pipe::Yield& yield) {
    const bool is_headers = part == RequestParser::Part::headers;
    const Limits& limits = service_.limits();
    const auto timeout = is_headers ? limits.http_header_timeout : limits.http_body_timeout;
    const auto deadline = Clock::now() + timeout;
    while (!parser.read(part, input_.bytes())) {
        if (stopped_) throw RequestError(*stopped_);
        if (input_.ended())
            throw RequestError(errors::invalid_request, "The request is cut short.");
        if (!is_headers) pipe::require_memory();
        if (wait_for_input(deadline, yield)) continue;
        throw RequestError(
            errors::request_timeout,
            fmt::format("The request's {} took more than {} ms to arrive ({}).",
                        is_headers ? "headers" : "body", timeout.count(),
                        is_headers ? "http_header_timeout_ms" : "http_body_timeout_ms"));
    }
}

/// Returns false, without waiting, if no more input can come in time.
bool HttpConnection::wait_for_input(Clock::time_point deadline, const pipe::Yield& yield) {
    if (input_.ended() || Clock::now() >= deadline) return false;
    input_.read_more();
    changed_.wait_until(deadline, yield);
    return true;
}

/// Returns false if the connection is ending.
bool HttpConnection::wait_for_room(const pipe::Yield& yield) {
    while (output_.full() && !stopped_) changed_.wait(yield);
    return !stopped_;
}

void HttpConnection::fail_request_if_over() {
    if (!handle_) return;
    if (stopped_) handle_->fail(*stopped_);
    // When its own client leaves, a proxy may close only its sending side.
    if (input_.ended()) {
        handle_->fail({errors::cancelled,
                       "The client closed its side of the connection, which cancels a request."});
    }
}

/// Closing a socket with unread input resets it, which may destroy the response on its way.
void HttpConnection::linger(const pipe::Yield& yield) {
    const auto deadline = Clock::now() + service_.limits().http_header_timeout;
    boost::system::error_code ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
    do {
        input_.bytes().clear();
    } while (wait_for_input(deadline, yield));
}

}  // namespace

Protocol protocol(Routes routes) {
    const auto open = [shared = std::make_shared<const Routes>(std::move(routes))](
                          Service& service, pipe::ClientId client, Socket socket) {
        return std::make_unique<HttpConnection>(shared, service, client, std::move(socket));
    };
    return {open, refusal};
}

}  // namespace coild::daemon::http
