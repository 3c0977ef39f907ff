#include "daemon/net/rejecter.h"

#include <array>

#include "daemon/net/timer.h"
#include "pipe/async/coroutine.h"

namespace coild::daemon {

void Rejecter::reject(Socket socket, std::string_view message) {
    // A new socket's buffer always has room for one short message.
    boost::system::error_code ignored;
    socket.non_blocking(true, ignored);
    socket.write_some(boost::asio::buffer(message), ignored);
    socket.shutdown(Socket::shutdown_send, ignored);
    // Closing while a request is still arriving would reset the connection, and the client might
    // never see the message. So its input is read and dropped for a while.
    constexpr std::size_t max_lingering = 64;
    if (lingering_ == max_lingering) return;
    ++lingering_;
    const pipe::Executor executor = socket.get_executor();
    pipe::spawn(executor, [this, kept = std::make_shared<Socket>(std::move(socket))](
                              const pipe::Yield& yield) {
        boost::system::error_code error;
        Timer timer;
        timer.start(kept->get_executor(), std::chrono::seconds(1), [&] { kept->close(error); });
        std::array<char, 16 << 10> buffer;
        while (!error) kept->async_read_some(boost::asio::buffer(buffer), yield[error]);
        --lingering_;
    });
}

}  // namespace coild::daemon
