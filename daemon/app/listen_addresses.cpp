#include "daemon/app/listen_addresses.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/asio/system_executor.hpp>

#include "daemon/app/http_protocol.h"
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

ListenAddresses::ListenAddresses(const Config& config,
                                 const std::vector<systemd::PassedSocket>& passed)
    : access_(config.socket_access) {
    for (const systemd::PassedSocket& socket : passed) {
        const Address address = address_of(socket.endpoint);
        const bool http = socket.name == "http" || (socket.name != "socket" && !address.is_unix());
        entries_.push_back({address, http, is_local(socket.endpoint), socket});
    }
    for (const Address& address : config.listen) add(address, false);
    if (entries_.empty()) add(default_listen_address(), false);
    if (config.http) add(*config.http, true);
}

void ListenAddresses::check_keys_required(const Config& config, const Policy& policy) const {
    if (!policy.api_keys.empty()) return;
    for (const Entry& entry : entries_) {
        if (entry.local) continue;
        const std::string problem = fmt::format(
            "{} is open to other machines, and there are no API keys.", entry.text(entry.address));
        if (!config.allow_keyless) {
            throw std::invalid_argument(problem +
                                        " Give --api-key-file, listen on 127.0.0.1, or let "
                                        "everyone in with --allow-keyless.");
        }
        spdlog::warn("{}", problem);
    }
}

void ListenAddresses::check_free() const {
    for (const Entry& entry : entries_) {
        if (!entry.passed) Listener::check(entry.address);
    }
}

void ListenAddresses::open(Server& server, const pipe::Executor& executor) const {
    std::vector<std::string> names;
    for (const Entry& entry : entries_) {
        const auto& passed = entry.passed;
        auto listener =
            passed ? std::make_unique<Listener>(passed->descriptor, passed->endpoint, executor)
                   : std::make_unique<Listener>(entry.address, access_, executor);
        names.push_back(entry.text(listener->address()));
        server.listen(std::move(listener), entry.http ? http_protocol() : socket_protocol());
    }
    for (const std::string& name : names) spdlog::info("Listening on {}", name);
}

// An address that systemd has bound for us is not bound again; the config only says its protocol.
void ListenAddresses::add(const Address& address, bool http) {
    const std::vector<Endpoint> endpoints = look_up(address);
    bool is_passed = false;
    for (Entry& entry : entries_) {
        const auto matches = [&](const Endpoint& at) { return address_of(at) == entry.address; };
        if (!entry.passed || std::ranges::none_of(endpoints, matches)) continue;
        entry.http = http;
        is_passed = true;
    }
    if (!is_passed) entries_.push_back({address, http, std::ranges::all_of(endpoints, is_local)});
}

std::string ListenAddresses::Entry::text(const Address& bound) const {
    if (!http) return bound.text();
    return bound.is_unix() ? "http+" + bound.text() : "http://" + bound.host_and_port();
}

}  // namespace coild::daemon
