// The commands of the binary. Each is data, from which command_line.cpp makes its flags and help.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/app/config.h"
#include "daemon/schema/field.h"

namespace coild::daemon {

/// What a command was run with, once its flags have been checked and have set their variables.
struct Invocation {
    const Config& config;
    const Json& options;  ///< The command's own flags that were given, by field name.
    std::vector<std::string> arguments;  ///< Those that were given.
    /// Reads the file and the variables anew, and applies the same flags.
    std::function<Config()> read_config;
};

struct Command {
    /// Where the command gets a model from, which decides the config keys that are its flags.
    enum class Source { none, device, local, served, batched, local_or_daemon, daemon };

    struct Argument {
        std::string_view name;
        std::string_view help;
        bool required = false;
    };

    std::string_view name;
    std::string_view help;
    Source source = Source::none;
    std::vector<Argument> arguments;
    Fields options;  ///< Bound to variables that `run` keeps alive.
    /// Throws std::invalid_argument for bad usage, and any other exception for a failure.
    std::function<void(const Invocation&)> run;
};

Command serve_command();
Command generate_command();
Command chat_command();
Command perplexity_command();
Command embed_command();
Command verify_command();
Command batch_command();
Command pull_command();
Command list_command();
Command remove_command();
Command load_command();
Command unload_command();
Command status_command();
Command update_command();
Command audit_command();
Command devices_command();
Command check_command();
Command bench_command();
Command tune_command();
Command pack_command();
Command inspect_command();
Command describe_command();

std::vector<Command> commands();

/// The config keys that are flags of such a command.
Fields settings_of(Command::Source source, Config& config);

std::string flag_of(const Field& field);

}  // namespace coild::daemon
