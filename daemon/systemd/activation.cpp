#include "daemon/systemd/activation.h"

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include <cstdlib>
#include <cstring>

namespace coild::daemon::systemd {
namespace {

Endpoint endpoint_of(int descriptor) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    if (sd_is_socket(descriptor, AF_UNSPEC, SOCK_STREAM, 1) <= 0 ||
        getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size) != 0 ||
        (address.ss_family != AF_UNIX && address.ss_family != AF_INET &&
         address.ss_family != AF_INET6)) {
        throw std::invalid_argument(
            fmt::format("Descriptor {} from systemd is not a listening Unix or TCP socket. Use "
                        "ListenStream= with Accept=no.",
                        descriptor));
    }
    return {&address, size};
}

}  // namespace

std::vector<PassedSocket> take_sockets() {
    char** names = nullptr;
    const int count = sd_listen_fds_with_names(1, &names);
    if (count < 0)
        throw std::invalid_argument(
            fmt::format("Cannot take the sockets of LISTEN_FDS: {}.", std::strerror(-count)));
    std::vector<PassedSocket> sockets;
    for (int i = 0; i < count; ++i) {
        sockets.push_back({SD_LISTEN_FDS_START + i, {}, names[i]});
        std::free(names[i]);
    }
    std::free(names);
    for (PassedSocket& socket : sockets) socket.endpoint = endpoint_of(socket.descriptor);
    return sockets;
}

}  // namespace coild::daemon::systemd
