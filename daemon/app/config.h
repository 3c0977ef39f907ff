// The operator's settings. Each is a key of the config file, a COILD_* variable and a flag.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/net/address.h"
#include "daemon/schema/field.h"
#include "daemon/service/model_registry.h"
#include "daemon/service/policy.h"

namespace coild::daemon {

/// The settings that it inherits are the default model's.
struct Config : ModelSettings {
    std::vector<std::string> earlier_models;  ///< Those of `--model` before the last.
    std::vector<Json> models;                 ///< The items of the key `models`, each an object.
    Capacity capacity;
    bool serve_pulled = true;

    std::vector<Address> listen;
    std::optional<Address> http;
    SocketAccess socket_access;
    bool listen_early = false;
    Limits limits;
    std::string api_key_file;
    std::string admin_key_file;
    bool allow_keyless = false;
    std::vector<std::string> cors_origins;
    std::vector<std::string> allowed_hosts;

    std::optional<Address> connect;
    std::string api_key;
    std::string asked_model;  ///< Which of that daemon's models to ask, if not its default.

    std::string log_level;  ///< Empty leaves it to the command.
    std::string log_format;
    bool log_prompts = false;

    std::map<std::string, std::string> file_values;  ///< What the config file said, as JSON.
};

/// The settings of every command that loads a model.
Fields engine_fields(Config& config);
/// The settings of the commands that load a model and answer requests with it.
Fields instance_fields(Config& config);
/// The settings of the commands that serve several models.
Fields registry_fields(Config& config);
/// The settings that only `serve` has.
Fields server_fields(Config& config);
/// The settings of the commands that can ask a running daemon.
Fields client_fields(Config& config);
Fields log_fields(Config& config);
/// All of the above.
Fields fields_of(Config& config);

/// The settings of each model that the config names, with the default last.
std::vector<ModelSettings> configured_models(const Config& config);

/// Applies the config file and then the variables. An empty `file` means COILD_CONFIG's, if that is
/// set. Throws std::invalid_argument for a bad key or value.
void load_config(Config& config, std::filesystem::path file);

/// For a model inside another program. Values are written as in the variables, and neither those
/// nor a file are read. Throws std::invalid_argument for a bad key or value.
Config embedded_config(const std::map<std::string, std::string>& settings);

/// The keys that differ between two readings of the config file, and that a reload cannot apply.
std::vector<std::string> changes_for_restart(Config before, Config after);

/// Reads the keys, from their files or else from systemd's credentials. Throws
/// std::invalid_argument.
Policy read_policy(const Config& config);

}  // namespace coild::daemon
