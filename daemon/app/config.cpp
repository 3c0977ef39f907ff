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
#include "model/quant/format.h"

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

Type<std::vector<std::string>> path_list(std::size_t max_paths) {
    auto list = types::texts(max_paths, PATH_MAX - 1);
    list.read = [read = list.read, max_paths](const Json& value) {
        types::for_each_item(value, max_paths, types::path().read);
        return read(value);
    };
    return list;
}

Type<std::string> text_or_index() {
    return {"a string or an index", Notation::text,
            [](const Json& value) {
                return value.is_number_unsigned() ? value.dump() : types::text().read(value);
            },
            R"({"type":["string","integer"],"minimum":0})"};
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

void read_variables(const Fields& fields) {
    for (const Field& key : fields) {
        std::string name = "COILD_";
        for (const char letter : key.name) name += static_cast<char>(std::toupper(letter));
        const std::string text = environment(name);
        if (text.empty()) continue;
        std::vector<std::string> words;
        if (key.notation == Notation::texts) {
            std::istringstream list(text);
            for (std::string word; std::getline(list, word, ',');) words.push_back(word);
        } else {
            words.push_back(text);
        }
        read_field(key, value_of(key, words), name);
    }
}

Keys read_keys(const std::string& file, const char* credential) {
    if (!file.empty()) return Keys(file);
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
        field("log_prompts", config.log_prompts, types::boolean(),
              "Put each prompt's text in its request's log line"),
    };
    return std::move(fields) + fields_of(config.limits);
}

}  // namespace

Fields engine_fields(Config& config) {
    using namespace types;
    pipe::EngineOptions& engine = config.engine;
    return {
        field("model", config.model, path(),
              "A hub name such as openai-community/gpt2, a folder, a GGUF file or a pack"),
        field("revision", config.revision, text(), "A hub model's branch, tag or commit"),
        field("updates", config.updates, path_list(64),
              "Apply these checkpoints, tensors or adapters while loading, in order"),
        field("device", engine.device, text_or_index(),
              "An index from `coild devices`, cpu, gpu, or part of a name"),
        field("threads", engine.threads, integer(0, 4096),
              "Threads of a CPU device; 0 is one for each core that it may use"),
        field("weights", engine.weights, one_of(model::weight_format_names()),
              "The weights' format; by default, as published"),
        field("kv_type", engine.kv_type, one_of({"f32", "f16", "q8"}),
              "The KV cache's type: f32, f16 or q8"),
        field("storage", engine.storage, one_of({"shared", "private", "managed"}),
              "Force shared, private or managed device memory"),
        field("kernels", engine.kernels, one_of({"cpu", "gpu"}),
              "Force the kernels' shape: cpu or gpu"),
        field("context", engine.context, integer(0),
              "The most tokens in a sequence; 0 is the model's own limit"),
        field("depth", engine.depth, integer(1, 64), "Cycles queued on the device"),
        field("max_tasks", engine.max_tasks, integer(1, 1024), "Tasks that run at once"),
        field("max_rows", engine.max_rows, integer(0, 8192),
              "Rows in one cycle; 0 is 256, or 128 while a task is decoding"),
        field("speculation", engine.speculation, integer(0, 8192),
              "Draft tokens may fill a cycle up to this many rows; 0 is off"),
        field("kv_memory", engine.kv_memory_bytes, size(0),
              "The KV cache's size, such as 512M; 0 leaves it to the engine"),
        field("cycle_timeout_ms", engine.cycle_timeout, integer(1),
              "How long a cycle may take before the device counts as lost"),
        field("scrub_interval_ms", engine.scrub_interval, integer(0),
              "How often the weights on the device are checked; 0 is never"),
        field("cache_folder", engine.cache_folder, path(),
              "Where compiled kernels and tuning results are kept"),
    };
}

Fields instance_fields(Config& config) {
    return Fields{field("chat_template", config.chat_template, types::path(),
                        "A Jinja file to use in place of the model's chat template")} +
           audit_keys(config.audit);
}

Fields server_fields(Config& config) {
    SocketAccess& access = config.socket_access;
    Fields fields{
        field("listen", config.listen, address_list(),
              "unix:PATH or tcp:HOST:PORT; by default, coild.sock in the runtime directory"),
        field("http", config.http, host_and_port(), "Also serve HTTP at HOST:PORT"),
        field("served_name", config.served_name, types::text(),
              "The model's name as clients see it"),
        field("socket_mode", access.mode, file_mode(),
              "A Unix socket's permissions; 0600 if unset"),
        field("socket_group", access.group, group_name(), "A Unix socket's group"),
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
    return engine_fields(config) + instance_fields(config) + server_fields(config) +
           client_fields(config) + log_fields(config);
}

void load_config(Config& config, std::filesystem::path file) {
    config.engine.cache_folder = default_cache_folder();
    if (file.empty()) file = environment("COILD_CONFIG");
    if (!file.empty()) read_config_file(config, file);
    read_variables(fields_of(config));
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
    return {config.limits, read_keys(config.api_key_file, "api-keys"),
            read_keys(config.admin_key_file, "admin-keys"), config.cors_origins,
            config.log_prompts};
}

}  // namespace coild::daemon
