#include "daemon/net/socket.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <cstring>

namespace coild::daemon {
namespace {

template <class Specific>
Specific endpoint_as(const Endpoint& endpoint) {
    Specific specific;
    std::memcpy(specific.data(), endpoint.data(), std::min(endpoint.size(), specific.capacity()));
    specific.resize(endpoint.size());
    return specific;
}

}  // namespace

std::vector<Endpoint> resolve(const Address& address,
                              const boost::asio::any_io_executor& executor) {
    if (address.is_unix()) return {boost::asio::local::stream_protocol::endpoint(address.path)};
    boost::asio::ip::tcp::resolver resolver(executor);
    std::vector<Endpoint> endpoints;
    for (const auto& entry : resolver.resolve(address.host, std::to_string(address.port),
                                              boost::asio::ip::resolver_base::numeric_service))
        endpoints.emplace_back(entry.endpoint());
    return endpoints;
}

Socket connect_to(const Address& address, const boost::asio::any_io_executor& executor) {
    Socket socket(executor);
    boost::asio::connect(socket, resolve(address, executor));
    return socket;
}

Address address_of(const Endpoint& endpoint) {
    if (endpoint.protocol().family() == AF_UNIX) {
        std::string path =
            endpoint_as<boost::asio::local::stream_protocol::endpoint>(endpoint).path();
        if (path.starts_with('\0')) path.front() = '@';  // The abstract namespace.
        return {.path = path};
    }
    const auto tcp = endpoint_as<boost::asio::ip::tcp::endpoint>(endpoint);
    return {.host = tcp.address().to_string(), .port = tcp.port()};
}

bool is_local(const Endpoint& endpoint) {
    return endpoint.protocol().family() == AF_UNIX ||
           endpoint_as<boost::asio::ip::tcp::endpoint>(endpoint).address().is_loopback();
}

Peer peer_of(Socket& socket) {
    boost::system::error_code error;
    const Endpoint remote = socket.remote_endpoint(error);
    if (error) return {"gone"};
    if (remote.protocol().family() != AF_UNIX) return {address_of(remote).host_and_port()};
    ucred credentials{};
    socklen_t size = sizeof credentials;
    if (getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0)
        return {"unknown"};
    return {"uid:" + std::to_string(credentials.uid), credentials.uid};
}

}  // namespace coild::daemon
