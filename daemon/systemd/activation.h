#pragma once

#include <string>
#include <vector>

#include "daemon/net/socket.h"

namespace coild::daemon::systemd {

struct PassedSocket {
    int descriptor;
    Endpoint endpoint;
    std::string name;  ///< Its FileDescriptorName.
};

/// The listening sockets that systemd passed in, if any. This clears their variables, so it must
/// come before any other thread. Throws std::invalid_argument for another kind of descriptor.
std::vector<PassedSocket> take_sockets();

}  // namespace coild::daemon::systemd
