#include "daemon/protocols/socket/connection.h"

#include <fmt/core.h>
#include <poll.h>

#include <array>

#include "daemon/protocols/socket/replies.h"
#include "daemon/service/failure.h"

namespace coild::daemon {

SocketConnection::SocketConnection(Service& service, pipe::ClientId client, Socket socket)
    : service_(service),
      client_(client),
      socket_(std::move(socket)),
      changed_(socket_.get_executor()),
      output_(socket_, service.limits().max_unsent_bytes, [this](bool full) { set_full(full); }),
      session_(
          service, client, socket_.get_executor(),
          [this](std::string reply) { output_.add(reply += '\n'); },
          [this] {
              if (draining_) stop(shutting_down());
              changed_.notify();
          }) {}

void SocketConnection::run(const pipe::Yield& yield) {
    start_writer();
    watch_for_hang_up();
    start_key_timer();
    read_requests(yield);
    key_timer_.cancel();
    while (!session_.idle()) changed_.wait(yield);
    output_.close();
    while (writing_) changed_.wait(yield);
    hang_up();
    while (watching_) changed_.wait(yield);
}

// Reading goes on during a drain, so that the client can still cancel.
void SocketConnection::drain() {
    draining_ = true;
    if (session_.idle()) stop(shutting_down());
}

void SocketConnection::stop(const RequestError& reason) {
    if (stopped_) return;
    stopped_ = reason;
    session_.fail_all(reason);
    // This wakes a pending read and leaves a pending write alone.
    boost::system::error_code ignored;
    socket_.shutdown(Socket::shutdown_receive, ignored);
    changed_.notify();
}

void SocketConnection::hang_up() {
    const RequestError gone(errors::cancelled, "The client is gone.");
    stop(gone);
    if (parsing_) parsing_->fail(gone);
    boost::system::error_code ignored;
    socket_.close(ignored);
}

// Without the stall timeout, a client that never reads again would keep its tasks in the queue, and
// their version of the weights on the device, for ever.
void SocketConnection::set_full(bool full) {
    service_.set_paused(client_, full);
    session_.set_full(full);
    const auto timeout = service_.limits().stall_timeout;
    stall_timer_.cancel();
    if (full && timeout.count() > 0)
        stall_timer_.start(socket_.get_executor(), timeout, [this] { hang_up(); });
    changed_.notify();
}

// Without this timeout, unauthenticated connections could use up max_connections.
void SocketConnection::start_key_timer() {
    if (service_.policy().api_keys.empty() || service_.peer(client_).user) return;
    key_timer_.start(socket_.get_executor(), service_.limits().key_timeout, [this] {
        if (!session_.authorised())
            refuse({errors::unauthorized,
                    "No request with a valid API key came in time (key_timeout_ms)."});
    });
}

void SocketConnection::refuse(const RequestError& reason) {
    if (stopped_) return;
    session_.start({.request = reason});
    stop(reason);
}

void SocketConnection::start_writer() {
    pipe::spawn(socket_.get_executor(), [this](const pipe::Yield& yield) {
        if (!output_.run(yield)) hang_up();
        writing_ = false;
        changed_.notify();
    });
}

// The end of input does not say whether the client still wants its replies. POLLHUP does, on a Unix
// socket, and it comes even while nothing is being read or written.
void SocketConnection::watch_for_hang_up() {
    socket_.async_wait(Socket::wait_error, [this](const boost::system::error_code& error) {
        // Asio may pass on an event of a socket that was closed just before this one was opened.
        pollfd state{socket_.native_handle(), 0, 0};
        if (!error && socket_.is_open() && ::poll(&state, 1, 0) == 0) return watch_for_hang_up();
        hang_up();
        watching_ = false;
        changed_.notify();
    });
}

void SocketConnection::read_requests(const pipe::Yield& yield) {
    LineSplitter splitter(service_.limits().max_line_bytes);
    std::array<char, 16 << 10> buffer;
    boost::system::error_code error;
    while (!error && !stopped_) {
        const std::size_t size = socket_.async_read_some(boost::asio::buffer(buffer), yield[error]);
        std::string_view input(buffer.data(), size);
        if (error == boost::asio::error::eof) {
            if (!stopped_) input = "\n";  // The end of input ends a line.
        } else if (error) {
            hang_up();
        }
        for (std::size_t index = 0; const auto line = splitter.next(input); ++index) {
            yield_periodically(index, yield);
            handle(*line, yield);
        }
    }
}

void SocketConnection::handle(const LineSplitter::Line& line, const pipe::Yield& yield) {
    while (output_.full() && !stopped_) changed_.wait(yield);
    if (stopped_ && stopped_->code != errors::shutting_down) return;
    // Any web page can make a browser post to this port, and the body would be run as a request.
    if (line.text.ends_with(" HTTP/1.1") || line.text.ends_with(" HTTP/1.0") ||
        line.text.starts_with("Host: "))
        return refuse({errors::invalid_json,
                       "This address takes lines of JSON. HTTP is at the address of --http."});
    const Limits limits = service_.limits();
    Message message;
    if (line.too_long) {
        message.request = RequestError(
            errors::too_large, fmt::format("The line is longer than {} bytes (max_line_bytes).",
                                           limits.max_line_bytes));
    } else if (line.no_memory) {
        message.request = out_of_memory();
    } else {
        // The key is not known yet, so the job takes the peer's turn. It is not counted, because a
        // connection parses one line at a time, and a refusal could not name the request's id.
        const auto parse = [&] { message = parse_message(line.text, limits.max_json_depth); };
        parsing_.emplace(socket_.get_executor(), client_, service_.peer(client_).sender());
        try {
            service_.jobs().run_uncounted(line.text.size(), parse, yield, *parsing_);
        } catch (const std::exception& error) {
            message.request = failure_of(error);
        }
        parsing_.reset();
    }
    if (stopped_) message = {.id = message.id, .op = message.op, .request = *stopped_};
    session_.start(std::move(message));
}

Protocol socket_protocol() {
    return {
        [](Service& service, pipe::ClientId client, Socket socket) -> std::unique_ptr<Connection> {
            return std::make_unique<SocketConnection>(service, client, std::move(socket));
        },
        [](const RequestError& error) { return error_reply(nullptr, error) + '\n'; }};
}

}  // namespace coild::daemon
