#include "daemon/app/config.h"

#include <fmt/core.h>
#include <grp.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <sstream>

#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "model/io/file.h"
#include "model/io/json_file.h"

namespace coild::daemon {
namespace {

constexpr std::size_t max_listeners = 16;
constexpr std::size_t max_origins = 64;
constexpr std::size_t max_origin_bytes = 256;
constexpr std::size_t max_config_bytes = 1 << 20;

std::string environment(const std::string& name) {
    const char* value = std::getenv(name.c_str());
    return value ? value : "";
}

Address read_address(const Json& value) {
    const auto address = Address::parse(types::text().read(value));
    if (!address) reject(value);
    return *address;
}

Type<Address> one_address() {
    return {fmt::format("unix:PATH, with a path of at most {} bytes, or tcp:HOST:PORT",
                        Address::max_path_bytes),
            Notation::text, read_address,
            R"({"type":"string","pattern":"^(unix:.+|tcp:.+:[0-9]+)$"})"};
}

Type<Address> host_and_port() {
    return {"HOST:PORT, such as 127.0.0.1:8080", Notation::text,
            [](const Json& value) {
                const auto address = Address::parse("tcp:" + types::text().read(value));
                if (!address || address->host.find('/') != std::string::npos) reject(value);
                return *address;
            },
            R"({"type":"string","pattern":"^[^/]+:[0-9]+$"})"};
}

/// Browsers send an origin in exactly this form, so any other would never match.
Type<std::vector<std::string>> origin_list() {
    return {fmt::format("up to {} origins such as https://example.org, without a path, or *",
                        max_origins),
            Notation::texts,
            [](const Json& value) {
                auto origins = types::texts(max_origins, max_origin_bytes).read(value);
                for (const std::string& origin : origins) {
                    const std::size_t scheme = origin.find("://");
                    if (origin != "*" &&
                        (scheme == std::string::npos ||
                         origin.find_first_of("/ \r\n", scheme + 3) != std::string::npos))
                        reject(origin);
                }
                return origins;
            },
            types::texts(max_origins, max_origin_bytes).schema};
}

Type<std::vector<Address>> address_list() {
    return {fmt::format("up to {} of {}", max_listeners, one_address().expects), Notation::texts,
            [](const Json& value) {
                std::vector<Address> list;
                types::for_each_item(value, max_listeners,
                                     [&](const Json& item) { list.push_back(read_address(item)); });
                return list;
            },
            types::list_schema(one_address().schema, max_listeners)};
}

Type<mode_t> file_mode() {
    return {"a string of octal digits such as \"0660\"", Notation::text,
            [](const Json& value) {
                const std::string digits = types::text().read(value);
                const char* digits_end = digits.data() + digits.size();
                mode_t mode = 0;
                const auto [end, error] = std::from_chars(digits.data(), digits_end, mode, 8);
                if (error != std::errc{} || end != digits_end || mode > 0777) reject(value);
                return mode;
            },
            R"({"type":"string","pattern":"^0*[0-7]{1,3}$"})"};
}

Type<gid_t> group_name() {
    return {"the name of a group on this machine", Notation::text,
            [](const Json& value) {
                const group* entry = getgrnam(types::text().read(value).c_str());
                if (!entry) reject(value);
                return entry->gr_gid;
            },
            types::text().schema};
}

std::filesystem::path default_cache_folder() {
    // systemd joins several directories with colons.
    if (const std::string list = environment("CACHE_DIRECTORY"); !list.empty())
        return list.substr(0, list.find(':'));
    if (const std::string xdg = environment("XDG_CACHE_HOME"); !xdg.empty()) return xdg + "/coild";
    if (const std::string home = environment("HOME"); !home.empty()) return home + "/.cache/coild";
    return {};
}

void read_config_file(Config& config, const std::filesystem::path& file) {
    const std::string name = file.string();
    try {
        Json object = model::parse_json(model::read_text_file(file, max_config_bytes), name);
        if (!object.is_object())
            throw std::invalid_argument("It must hold an object; found " + describe(object) + '.');
        object.erase("$schema");  // It is for editors.
        read_fields(fields_of(config), object);
        for (const auto& [key, value] : object.items()) {
            if (!value.is_null()) config.file_values[key] = value.dump();
        }
    } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("{}: {}", name, error.what()));
    } catch (const std::runtime_error& error) {
        throw std::invalid_argument(error.what());  // It names the file already.
    }
}

/// A list is written with commas.
Json value_of_text(const Field& key, const std::string& text) {
    if (key.notation != Notation::texts) return value_of(key, {text});
    std::vector<std::string> words;
    std::istringstream list(text);
    for (std::string word; std::getline(list, word, ',');) words.push_back(word);
    return value_of(key, words);
}

void read_variables(const Fields& fields) {
    for (const Field& key : fields) {
        std::string name = "COILD_";
        for (const char letter : key.name) name += static_cast<char>(std::toupper(letter));
        const std::string text = environment(name);
        if (!text.empty()) read_field(key, value_of_text(key, text), name);
    }
}

Keys read_keys(const std::string& file, const char* variable, const char* credential) {
    if (!file.empty()) return Keys(file);
    if (const std::string text = environment(variable); !text.empty()) return {text, variable};
    const std::filesystem::path credentials = environment("CREDENTIALS_DIRECTORY");
    std::error_code error;  // A file that cannot be inspected must not be treated as absent.
    if (credentials.empty() || (!exists(credentials / credential, error) && !error)) return {};
    return Keys(credentials / credential);
}

Fields policy_fields(Config& config) {
    Fields fields{
        field("api_key_file", config.api_key_file, types::path(),
              "A file of keys, one of which HTTP and TCP clients must give"),
        field("admin_key_file", config.admin_key_file, types::path(),
              "A file of keys that also allow administration"),
        field("allow_keyless", config.allow_keyless, types::boolean(),
              "Listen beyond loopback even without API keys"),
        field("cors_origins", config.cors_origins, origin_list(),
              "Web pages of these origins may call the HTTP API"),
        field("allowed_hosts", config.allowed_hosts, types::texts(max_origins, max_origin_bytes),
              "Domain names under which a daemon without API keys answers HTTP"),
        field("log_prompts", config.log_prompts, types::boolean(),
              "Put each prompt's text in its request's log line"),
    };
    return std::move(fields) + fields_of(config.limits);
}

}  // namespace

Fields server_fields(Config& config) {
    SocketAccess& access = config.socket_access;
    Fields fields{
        field("listen", config.listen, address_list(),
              "unix:PATH or tcp:HOST:PORT; by default, coild.sock in the runtime directory"),
        field("http", config.http, host_and_port(), "Also serve HTTP at HOST:PORT"),
        field("socket_mode", access.mode, file_mode(),
              "A Unix socket's permissions; 0600 if unset"),
        field("socket_group", access.group, group_name(), "A Unix socket's group"),
        field("listen_early", config.listen_early, types::boolean(),
              "Listen while models load at the start, and answer 503 until they have"),
    };
    return std::move(fields) + policy_fields(config);
}

Fields client_fields(Config& config) {
    return {field("connect", config.connect, one_address(),
                  "Ask the daemon at unix:PATH or tcp:HOST:PORT"),
            field("api_key", config.api_key, types::text(),
                  "The key to give that daemon; COILD_API_KEY keeps it out of `ps`")};
}

Fields log_fields(Config& config) {
    return {
        field("log_level", config.log_level, types::one_of({"debug", "info", "warning", "error"}),
              "debug, info, warning or error"),
        field("log_format", config.log_format, types::one_of({"text", "journal", "json"}),
              "text, journal or json; by default, journal under systemd and else text")};
}

Fields fields_of(Config& config) {
    return engine_fields(config) + instance_fields(config) + registry_fields(config) +
           server_fields(config) + client_fields(config) + log_fields(config);
}

void load_config(Config& config, std::filesystem::path file) {
    config.engine.cache_folder = default_cache_folder();
    if (file.empty()) file = environment("COILD_CONFIG");
    if (!file.empty()) read_config_file(config, file);
    read_variables(fields_of(config));
}

Config embedded_config(const std::map<std::string, std::string>& settings) {
    Config config;
    config.engine.cache_folder = default_cache_folder();
    config.serve_pulled = false;
    const Fields fields = engine_fields(config) + instance_fields(config);
    Json values = Json::object();
    for (const auto& [name, text] : settings) {
        const auto key = std::ranges::find(fields, name, &Field::name);
        values[name] = key == fields.end() ? Json(text) : value_of_text(*key, text);
    }
    read_fields(fields, values);
    return config;
}

std::vector<std::string> changes_for_restart(Config before, Config after) {
    const Fields reloadable = policy_fields(before);
    std::vector<std::string> changed;
    for (const Field& key : fields_of(before)) {
        const std::string name(key.name);
        if (name == "log_level" || std::ranges::count(reloadable, key.name, &Field::name) > 0)
            continue;
        if (before.file_values[name] != after.file_values[name]) changed.push_back(name);
    }
    return changed;
}

Policy read_policy(const Config& config) {
    return {config.limits,
            read_keys(config.api_key_file, "COILD_API_KEYS", "api-keys"),
            read_keys(config.admin_key_file, "COILD_ADMIN_KEYS", "admin-keys"),
            config.cors_origins,
            config.log_prompts,
            config.allowed_hosts};
}

}  // namespace coild::daemon
