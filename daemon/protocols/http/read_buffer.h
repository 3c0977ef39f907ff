#pragma once

#include <array>
#include <functional>
#include <string>

#include "daemon/net/socket.h"

namespace coild::daemon::http {

/// The bytes that have come from a socket and wait to be parsed. It reads a little ahead of the
/// parser, and so notices the end of the input while a request is being answered.
class ReadBuffer {
public:
    /// `on_change` is called after each read.
    ReadBuffer(Socket& socket, std::function<void()> on_change);

    /// The parser removes what it has used.
    std::string& bytes() { return bytes_; }

    /// Starts to read, unless a read is pending or the input has ended.
    void read_more();

    /// Whether the client has closed its sending side, or is gone.
    bool ended() const { return ended_; }

    /// The buffer may be destroyed only while this is false.
    bool reading() const { return reading_; }

private:
    Socket& socket_;
    std::function<void()> on_change_;
    std::array<char, 16 << 10> buffer_;
    std::string bytes_;
    bool reading_ = false;
    bool ended_ = false;
};

}  // namespace coild::daemon::http
