#include "daemon/app/listen_addresses.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/asio/system_executor.hpp>

#include "daemon/protocols/http/protocol.h"
#include "daemon/protocols/socket/connection.h"

namespace coild::daemon {
namespace {

std::vector<Endpoint> look_up(const Address& address) {
    try {
        return resolve(address, boost::asio::system_executor());
    } catch (const boost::system::system_error& error) {
        throw std::runtime_error(
            fmt::format("Cannot look up {}: {}.", address.text(), error.code().message()));
    }
}

}  // namespace

Entrances::Entrances(const Config& config, const std::vector<systemd::PassedSocket>& passed)
    : access_(config.socket_access) {
    for (const systemd::PassedSocket& socket : passed) {
        const Address address = address_of(socket.endpoint);
        const bool http = socket.name == "http" || (socket.name != "socket" && !address.is_unix());
        entrances_.push_back({address, http, is_local(socket.endpoint), socket});
    }
    for (const Address& address : config.listen) add(address, false);
    if (entrances_.empty()) add(default_listen_address(), false);
    if (config.http) add(*config.http, true);
}

void Entrances::check_guarded(const Config& config, const Policy& policy) const {
    if (!policy.api_keys.empty()) return;
    for (const Entrance& entrance : entrances_) {
        if (entrance.local) continue;
        const std::string complaint =
            fmt::format("{} is open to other machines, and there are no API keys.",
                        entrance.text(entrance.address));
        if (!config.allow_keyless) {
            throw std::invalid_argument(complaint +
                                        " Give --api-key-file, listen on 127.0.0.1, or let "
                                        "everyone in with --allow-keyless.");
        }
        spdlog::warn("{}", complaint);
    }
}

void Entrances::check_free() const {
    for (const Entrance& entrance : entrances_) {
        if (!entrance.passed) Listener::check(entrance.address);
    }
}

void Entrances::open(Server& server, const pipe::Executor& executor) const {
    std::vector<std::string> places;
    for (const Entrance& entrance : entrances_) {
        const auto& passed = entrance.passed;
        auto listener =
            passed ? std::make_unique<Listener>(passed->descriptor, passed->endpoint, executor)
                   : std::make_unique<Listener>(entrance.address, access_, executor);
        places.push_back(entrance.text(listener->address()));
        server.listen(std::move(listener), entrance.http ? http_protocol() : socket_protocol());
    }
    for (const std::string& place : places) spdlog::info("Listening on {}", place);
}

// An address that systemd has bound for us is not bound again; the config only says its protocol.
void Entrances::add(const Address& address, bool http) {
    const std::vector<Endpoint> endpoints = look_up(address);
    bool is_passed = false;
    for (Entrance& entrance : entrances_) {
        const auto matches = [&](const Endpoint& at) { return address_of(at) == entrance.address; };
        if (!entrance.passed || std::ranges::none_of(endpoints, matches)) continue;
        entrance.http = http;
        is_passed = true;
    }
    if (!is_passed) entrances_.push_back({address, http, std::ranges::all_of(endpoints, is_local)});
}

std::string Entrances::Entrance::text(const Address& bound) const {
    if (!http) return bound.text();
    return bound.is_unix() ? "http+" + bound.text() : "http://" + bound.host_and_port();
}

}  // namespace coild::daemon
