#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "daemon/net/socket.h"
#include "pipe/async/coroutine.h"

namespace coild::daemon {

/// The bytes that wait to be written to a socket. Adding never yields. The writer runs after all
/// the coroutines that a cycle woke, so all of the cycle's output goes out in one write.
class WriteQueue {
public:
    /// `on_full` is called with true when the unsent bytes pass the limit, and with false when they
    /// are within it again.
    WriteQueue(Socket& socket, std::size_t limit_bytes, std::function<void(bool)> on_full);

    void add(std::string_view bytes);
    /// Adding this many bytes will then not run out of memory.
    void reserve(std::size_t bytes) { waiting_.reserve(waiting_.size() + bytes); }
    bool full() const { return full_; }

    /// Lets run() return once all has been written.
    void close();

    /// Writes until closed. Returns false if a write fails, after which bytes are thrown away.
    bool run(const pipe::Yield& yield);

private:
    void update_full();

    Socket& socket_;
    std::size_t limit_bytes_;
    std::function<void(bool)> on_full_;
    pipe::Signal changed_;
    std::string waiting_;
    std::size_t writing_bytes_ = 0;
    bool full_ = false;
    bool closed_ = false;
};

}  // namespace coild::daemon
