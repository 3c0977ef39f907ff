#pragma once

#include <functional>
#include <memory>
#include <string>

#include "daemon/schema/field.h"

namespace coild::daemon {

struct Address;

/// The daemon answered with an error, and has this to say.
class RequestRefused : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The other end of the socket protocol: one request at a time, blocking. Throws
/// RequestRefused, or std::runtime_error if the connection fails.
class Client {
public:
    using ReplyHandler = std::function<void(const Json& reply, const std::string& line)>;

    /// `api_key` goes with every request, unless it is empty.
    Client(const Address& address, std::string api_key);

    /// Takes over the descriptor of a connected Unix socket.
    explicit Client(int descriptor);
    ~Client();

    /// Shows each reply to `on_reply`, if given, and returns the last.
    Json request(Json request, const ReplyHandler& on_reply = {});

private:
    struct Link;
    std::unique_ptr<Link> link_;
    std::string api_key_;
};

}  // namespace coild::daemon
