#include "daemon/net/write_queue.h"

#include <boost/asio/write.hpp>
#include <utility>

namespace coild::daemon {

WriteQueue::WriteQueue(Socket& socket, std::size_t limit_bytes, std::function<void(bool)> on_full)
    : socket_(socket),
      limit_bytes_(limit_bytes),
      on_full_(std::move(on_full)),
      changed_(socket.get_executor()) {}

void WriteQueue::add(std::string_view bytes) {
    if (closed_) return;
    if (waiting_.empty()) changed_.notify();
    waiting_ += bytes;
    update_full();
}

void WriteQueue::close() {
    closed_ = true;
    changed_.notify();
}

bool WriteQueue::run(const pipe::Yield& yield) {
    boost::system::error_code error;
    while (!closed_ || !waiting_.empty()) {
        if (waiting_.empty()) {
            changed_.wait(yield);
            continue;
        }
        const std::string bytes = std::exchange(waiting_, {});
        writing_bytes_ = bytes.size();
        boost::asio::async_write(socket_, boost::asio::buffer(bytes), yield[error]);
        writing_bytes_ = 0;
        if (error) {
            closed_ = true;
            waiting_.clear();
        }
        update_full();
    }
    return !error;
}

void WriteQueue::update_full() {
    const bool full = waiting_.size() + writing_bytes_ > limit_bytes_;
    if (std::exchange(full_, full) != full) on_full_(full);
}

}  // namespace coild::daemon
