#include "daemon/net/socket.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>

namespace coild::daemon {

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

}  // namespace coild::daemon
