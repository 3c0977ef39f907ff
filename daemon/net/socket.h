#pragma once

#include <boost/asio/generic/stream_protocol.hpp>
#include <vector>

#include "daemon/net/address.h"
#include "daemon/net/peer.h"

namespace coild::daemon {

/// One type for Unix and TCP sockets.
using Socket = boost::asio::generic::stream_protocol::socket;
using Endpoint = boost::asio::generic::stream_protocol::endpoint;

/// Blocks while a host name is looked up. Throws boost::system::system_error.
std::vector<Endpoint> resolve(const Address& address, const boost::asio::any_io_executor& executor);

/// Blocks until one of the address's endpoints answers. Throws boost::system::system_error.
Socket connect_to(const Address& address, const boost::asio::any_io_executor& executor);

Address address_of(const Endpoint& endpoint);

/// Whether only this machine can reach it.
bool is_local(const Endpoint& endpoint);

Peer peer_of(Socket& socket);

}  // namespace coild::daemon
