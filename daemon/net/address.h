#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace coild::daemon {

/// Where a daemon listens: unix:PATH or tcp:HOST:PORT.
struct Address {
    std::string path;  ///< Empty for TCP.
    std::string host;
    std::uint16_t port = 0;

    static constexpr std::size_t max_path_bytes = 107;

    /// An IPv6 host goes in brackets.
    static std::optional<Address> parse(std::string_view text);

    bool is_unix() const { return !path.empty(); }
    std::string text() const;
    std::string host_and_port() const;
    bool operator==(const Address&) const = default;
};

/// Who may use a Unix socket.
struct SocketAccess {
    mode_t mode = 0600;
    std::optional<gid_t> group;
};

/// coild.sock in the runtime directory. If the system provides no such directory, this creates a
/// private one under /tmp.
Address default_listen_address();

/// The default socket of this user's daemon, or else of the system's.
Address default_connect_address();

}  // namespace coild::daemon
