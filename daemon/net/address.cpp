#include "daemon/net/address.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace coild::daemon {
namespace {

std::string runtime_directory() {
    for (const char* variable : {"RUNTIME_DIRECTORY", "XDG_RUNTIME_DIR"}) {
        const char* value = std::getenv(variable);
        // systemd joins several directories with colons.
        if (value && *value == '/') return {value, std::strcspn(value, ":")};
    }
    return "";
}

std::string fallback_directory() {
    return fmt::format("/tmp/coild-{}", geteuid());
}

/// Anyone may make a folder under /tmp, and its owner could put another socket in our place.
bool is_private_folder(const std::string& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
    if (text.starts_with("unix:")) {
        const std::string_view file = text.substr(5);
        if (file.empty() || file.size() > max_path_bytes) return std::nullopt;
        return Address{.path = std::string(file)};
    }
    if (!text.starts_with("tcp:")) return std::nullopt;
    text.remove_prefix(4);
    const std::size_t colon = text.rfind(':');
    if (colon == std::string_view::npos) return std::nullopt;
    std::string_view name = text.substr(0, colon);
    if (name.starts_with('[') && name.ends_with(']')) name = name.substr(1, name.size() - 2);
    Address address{.host = std::string(name)};
    const char* text_end = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data() + colon + 1, text_end, address.port);
    if (name.empty() || error != std::errc{} || end != text_end) return std::nullopt;
    return address;
}

std::string Address::text() const {
    return is_unix() ? "unix:" + path : "tcp:" + host_and_port();
}

std::string Address::host_and_port() const {
    if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
    return fmt::format("{}:{}", host, port);
}

Address default_listen_address() {
    std::string folder = runtime_directory();
    if (folder.empty()) {
        folder = fallback_directory();
        mkdir(folder.c_str(), S_IRWXU);
        if (!is_private_folder(folder)) {
            throw std::runtime_error(fmt::format(
                "{} is not a folder that only this user can write. Give --listen.", folder));
        }
    }
    return {.path = folder + "/coild.sock"};
}

Address default_connect_address() {
    std::string folder = runtime_directory();
    if (folder.empty() && is_private_folder(fallback_directory())) folder = fallback_directory();
    const Address system{.path = "/run/coild/coild.sock"};
    const Address own{.path = folder + "/coild.sock"};
    const auto exists = [](const Address& at) { return access(at.path.c_str(), F_OK) == 0; };
    return folder.empty() || (!exists(own) && exists(system)) ? system : own;
}

}  // namespace coild::daemon
