#include "daemon/net/listener.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <cstring>
#include <filesystem>

namespace coild::daemon {
namespace {

using Acceptor = boost::asio::basic_socket_acceptor<boost::asio::generic::stream_protocol>;

[[noreturn]] void throw_cannot_listen(const Address& address, std::string_view reason) {
    throw std::runtime_error(
        fmt::format("Cannot listen on {}: {}. Choose another address.", address.text(), reason));
}

std::optional<struct stat> status_of(const std::string& path) {
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0) return std::nullopt;
    return status;
}

/// Throws unless the path is free, or holds a socket that nobody listens on.
void check_socket_file(const Address& address, const pipe::Executor& executor) {
    const auto folder = std::filesystem::absolute(address.path).parent_path();
    if (access(folder.c_str(), W_OK) != 0)
        throw_cannot_listen(address, fmt::format("{}: {}", folder.string(), std::strerror(errno)));
    const Endpoint endpoint = resolve(address, executor).front();
    const auto status = status_of(address.path);
    if (!status) return;
    if (!S_ISSOCK(status->st_mode)) throw_cannot_listen(address, "that file is not a socket");

    // Asio's own connect would wait on a listener whose backlog is full.
    Socket probe(executor, endpoint.protocol());
    probe.native_non_blocking(true);
    const auto size = static_cast<socklen_t>(endpoint.size());
    if (::connect(probe.native_handle(), endpoint.data(), size) == 0 || errno == EAGAIN)
        throw_cannot_listen(address, "it is in use by a running process");
    if (errno != ECONNREFUSED) throw_cannot_listen(address, std::strerror(errno));
}

/// Binds the first of the host's addresses that this machine has.
void bind_tcp(Acceptor& acceptor, const Address& address) {
    boost::system::error_code error;
    for (const Endpoint& endpoint : resolve(address, acceptor.get_executor())) {
        acceptor.close();
        if (acceptor.open(endpoint.protocol(), error)) continue;
        acceptor.set_option(Acceptor::reuse_address(true));
        if (!acceptor.bind(endpoint, error)) return;
        if (error == boost::asio::error::address_in_use) break;
    }
    throw boost::system::system_error(error);
}

}  // namespace

Listener::Listener(Address address, const SocketAccess& access, const pipe::Executor& executor)
    : address_(std::move(address)), acceptor_(executor), closed_(executor) {
    try {
        address_.is_unix() ? listen_unix(access) : listen_tcp();
    } catch (const boost::system::system_error& error) {
        close();
        throw_cannot_listen(address_, error.code().message());
    }
}

Listener::Listener(int descriptor, const Endpoint& endpoint, const pipe::Executor& executor)
    : address_(address_of(endpoint)),
      acceptor_(executor, endpoint.protocol(), descriptor),
      closed_(executor),
      inherited_(true) {}

Listener::Listener(Listener& other, const pipe::Executor& executor)
    : Listener(fcntl(other.acceptor_.native_handle(), F_DUPFD_CLOEXEC, 0),
               other.acceptor_.local_endpoint(), executor) {}

void Listener::check(const Address& address) {
    boost::asio::io_context io;
    try {
        if (address.is_unix()) return check_socket_file(address, io.get_executor());
        Acceptor acceptor(io);
        bind_tcp(acceptor, address);
    } catch (const boost::system::system_error& error) {
        throw_cannot_listen(address, error.code().message());
    }
}

std::optional<Socket> Listener::accept(const pipe::Yield& yield) {
    while (acceptor_.is_open()) {
        boost::system::error_code error;
        Socket socket(acceptor_.get_executor());
        acceptor_.async_accept(socket, yield[error]);
        // A client that was accepted just as the listener closed must still be served.
        if (error && !acceptor_.is_open()) break;
        if (error) {
            // The process may be out of descriptors. The client is still waiting, so retrying at
            // once would spin.
            spdlog::warn("Cannot accept on {}: {}.", address_.text(), error.message());
            closed_.wait_until(std::chrono::steady_clock::now() + std::chrono::seconds(1), yield);
            continue;
        }
        if (!address_.is_unix()) {
            socket.set_option(boost::asio::ip::tcp::no_delay(true), error);
            socket.set_option(Socket::keep_alive(true), error);
        }
        return socket;
    }
    return std::nullopt;
}

void Listener::close() {
    // Another daemon may have replaced the file by now.
    if (const auto status = status_of(address_.path); status && status->st_ino == inode_)
        unlink(address_.path.c_str());
    inode_.reset();
    boost::system::error_code ignored;
    acceptor_.close(ignored);
    closed_.notify();
}

void Listener::listen_unix(const SocketAccess& access) {
    const char* path = address_.path.c_str();
    check_socket_file(address_, acceptor_.get_executor());
    unlink(path);
    const Endpoint endpoint = resolve(address_, acceptor_.get_executor()).front();
    acceptor_.open(endpoint.protocol());
    acceptor_.bind(endpoint);
    if (const auto status = status_of(address_.path)) inode_ = status->st_ino;
    // Nobody can connect before listen(), so the permissions are in place in time.
    if ((access.group && chown(path, static_cast<uid_t>(-1), *access.group) != 0) ||
        chmod(path, access.mode) != 0)
        throw boost::system::system_error(errno, boost::system::system_category());
    acceptor_.listen();
}

void Listener::listen_tcp() {
    bind_tcp(acceptor_, address_);
    acceptor_.listen();
    address_.port = address_of(acceptor_.local_endpoint()).port;
}

}  // namespace coild::daemon
