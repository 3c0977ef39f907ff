#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "daemon/schema/json.h"

namespace coild::daemon {

struct Address;

/// The daemon answered with an error. what() is the daemon's message.
class RequestRefused : public std::runtime_error {
public:
    RequestRefused(std::string error_code, const std::string& message)
        : std::runtime_error(message), code(std::move(error_code)) {}

    std::string code;
};

/// A client of the socket protocol, which sends one request at a time and blocks. Throws
/// RequestRefused, or std::runtime_error if the connection fails.
class Client {
public:
    using ReplyHandler = std::function<void(const Json& reply, const std::string& line)>;

    /// `api_key` goes with every request, unless it is empty.
    Client(const Address& address, std::string api_key);

    /// Takes over the descriptor of a connected Unix socket.
    explicit Client(int descriptor);
    ~Client();

    /// From now on, a request that names no model names this one. Empty is the daemon's default.
    void set_model(std::string name) { model_ = std::move(name); }

    /// Asks the daemon to cancel the request in flight, if that has this id. A signal handler may
    /// call it.
    static constexpr int interruptible_id = 1;
    void interrupt() const;

    /// Passes each reply to `on_reply`, if given, and returns the last.
    Json request(Json request, const ReplyHandler& on_reply = {});

private:
    struct Stream;
    std::unique_ptr<Stream> stream_;
    std::string api_key_;
    std::string model_;
    std::string cancel_line_;
};

}  // namespace coild::daemon
