#include "daemon/protocols/http/read_buffer.h"

#include <utility>

namespace coild::daemon::http {

ReadBuffer::ReadBuffer(Socket& socket, std::function<void()> on_change)
    : socket_(socket), on_change_(std::move(on_change)) {}

void ReadBuffer::read_more() {
    constexpr std::size_t read_ahead_bytes = std::size_t{64} << 10;
    if (reading_ || ended_) return;
    reading_ = true;
    socket_.async_read_some(boost::asio::buffer(buffer_),
                            [this](const boost::system::error_code& error, std::size_t size) {
                                reading_ = false;
                                ended_ = error.failed();
                                bytes_.append(buffer_.data(), size);
                                if (bytes_.size() < read_ahead_bytes) read_more();
                                on_change_();
                            });
}

}  // namespace coild::daemon::http
