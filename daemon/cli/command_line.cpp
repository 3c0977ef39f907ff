#include "daemon/cli/command_line.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <iostream>
#include <list>
#include <nlohmann/json.hpp>

#include "daemon/cli/command.h"
#include "daemon/log/log.h"
#include "daemon/schema/wording.h"
#include "pipe/disk/driver_folder.h"

namespace coild::daemon {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

/// Fields as flags. CLI11 only collects their words, and the fields parse and check them.
class Flags {
public:
    void add(CLI::App& app, const Fields& fields, const std::string& group) {
        for (const Field& field : fields) {
            const std::string name = flag_of(field);
            std::string help(field.help);
            if (const auto value = field.initial_value.value_or(0))
                help += fmt::format(" [{}]", value);
            CLI::Option* option = nullptr;
            if (field.notation == Notation::flag) {
                option = app.add_flag(name)->description(help);
            } else {
                option = app.add_option(name)->description(help)->take_all();
                option->type_name(field.notation == Notation::json ? "VALUE" : "TEXT");
            }
            flags_.push_back({field, name, option->group(group)});
        }
    }

    /// Sets the variables of the flags that were given, and returns their values by field name.
    Json apply() const {
        Json given = Json::object();
        for (const auto& [field, name, option] : flags_) {
            if (option->count() == 0) continue;
            read_field(field, given[field.name] = value_of(field, option->results()), name);
        }
        return given;
    }

private:
    struct Flag {
        Field field;
        std::string name;
        CLI::Option* option;
    };

    std::vector<Flag> flags_;
};

/// A command together with the part of the command line that is its own.
class Subcommand {
public:
    Subcommand(CLI::App& parent, Command command)
        : command_(std::move(command)),
          app_(*parent.add_subcommand(std::string(command_.name), std::string(command_.help))) {
        for (const Command::Argument& argument : command_.arguments) {
            arguments_.push_back(app_.add_option(std::string(argument.name))
                                     ->description(std::string(argument.help))
                                     ->required(argument.required));
        }
        own_flags_.add(app_, command_.options, "Options");
        if (command_.source == Source::none) return;
        app_.add_option("--config", config_file_, "A JSON file of settings")->type_name("FILE");
        setting_flags_.add(app_, settings_of(command_.source, config_), "Settings");
    }

    bool chosen() const { return app_.parsed(); }

    void run() {
        const Json options = own_flags_.apply();
        const Config config = command_.source == Source::none ? Config() : read_config();
        if (command_.source != Source::none) {
            start_log(log_format_named(config.log_format));
            spdlog::set_level(spdlog::level::from_str(config.log_level));
        }
        Invocation invocation{config, options, {}, [this] { return read_config(); }};
        for (const CLI::Option* argument : arguments_) {
            if (argument->count() > 0) invocation.arguments.push_back(argument->results().front());
        }
        const bool asks_daemon =
            command_.source == Source::daemon || (command_.source == Source::local_or_daemon &&
                                                  (config.connect || config.model.empty()));
        std::optional<pipe::DriverFolder> driver_folder;
        if (!asks_daemon) driver_folder.emplace(config.engine.cache_folder);
        command_.run(invocation);
    }

private:
    using Source = Command::Source;

    Config read_config() {
        config_ = {};
        load_config(config_, config_file_);
        const Json flags = setting_flags_.apply();
        if (config_.log_level.empty())
            config_.log_level = command_.source == Source::served ? "info" : "warning";
        if (command_.source == Source::local_or_daemon) {
            choose_source(flags);
        } else if (command_.source == Source::daemon) {
            config_.model.clear();
        } else if (command_.source == Source::local && config_.model.empty()) {
            throw std::invalid_argument(
                "No model is named. Give --model, such as --model openai-community/gpt2, or "
                "\"model\" in the config file.");
        }
        return config_;
    }

    void choose_source(Json flags) {
        if (flags.contains("model") && flags.contains("connect")) {
            config_.asked_model = config_.model;
            flags.erase("model");
        } else if (flags.contains("model")) {
            config_.connect.reset();
        }
        if (!config_.connect && !config_.model.empty()) return;
        for (const Field& key : engine_fields(config_) + instance_fields(config_)) {
            if (!flags.contains(key.name)) continue;
            throw std::invalid_argument(fmt::format(
                "A running daemon has its own \"{}\". Give --model to run a model here.",
                key.name));
        }
    }

    Command command_;
    CLI::App& app_;
    Config config_;  ///< What the settings' flags are bound to.
    std::string config_file_;
    std::vector<const CLI::Option*> arguments_;
    Flags own_flags_;
    Flags setting_flags_;
};

/// Names the first word that CLI11 did not recognise, and the command or flag that was probably
/// meant.
std::string explain_extras(const CLI::App& root) {
    const auto chosen = root.get_subcommands();
    const CLI::App& app = chosen.empty() ? root : *chosen.front();
    std::vector<std::string> known;
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
    for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());
    const std::string word = root.remaining(true).front();
    const std::vector<std::string_view> names(known.begin(), known.end());
    return fmt::format("Unexpected {}.{} See --help.", quote(word),
                       suggest(word.substr(0, word.find('=')), names));
}

/// A lack of address space shows in many ways, such as a thread that cannot start or a driver that
/// is not found, so a limit on it is named with every failure.
std::string explain_failure(const std::exception& error) {
    const bool is_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    std::string text = is_memory ? "There is not enough memory." : error.what();
    rlimit limit{};
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        text +=
            fmt::format(" (The address space is limited to {} MiB, by `ulimit -v` or LimitAS=.)",
                        limit.rlim_cur >> 20);
    }
    return text;
}

void print_error(std::string_view message) {
    if (log_format() == LogFormat::text) {
        std::cerr << "coild: " << message << '\n';
    } else {
        spdlog::critical("{}", message);
    }
}

int parse_and_run(int argc, char** argv) {
    CLI::App app("coild serves language models from an OpenCL device.", "coild");
    app.set_version_flag("--version", "coild " COILD_VERSION);
    app.require_subcommand(0, 1);
    std::list<Subcommand> subcommands;
    for (Command& command : commands()) subcommands.emplace_back(app, std::move(command));
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ExtrasError&) {
        throw std::invalid_argument(explain_extras(app));
    } catch (const CLI::ParseError& error) {
        throw std::invalid_argument(fmt::format("{}. See --help.", error.what()));
    }
    for (Subcommand& subcommand : subcommands) {
        if (!subcommand.chosen()) continue;
        subcommand.run();
        if (!std::cout.flush()) throw std::runtime_error("Cannot write to standard output.");
        return 0;
    }
    std::cerr << app.help();
    return exit_usage;
}

}  // namespace

std::vector<Command> commands() {
    return {serve_command(),   generate_command(), chat_command(),  perplexity_command(),
            embed_command(),   verify_command(),   batch_command(), pull_command(),
            list_command(),    remove_command(),   load_command(),  unload_command(),
            status_command(),  update_command(),   audit_command(), devices_command(),
            check_command(),   bench_command(),    tune_command(),  pack_command(),
            inspect_command(), describe_command()};
}

Fields settings_of(Command::Source source, Config& config) {
    using Source = Command::Source;
    Fields fields;
    if (source == Source::none) return fields;
    if (source == Source::device) {
        return pick_all(engine_fields(config), {"device", "device_split", "storage", "kernels",
                                                "threads", "cache_folder"}) +
               log_fields(config);
    }
    if (source != Source::daemon) fields = engine_fields(config);
    if (source != Source::daemon && source != Source::local)
        fields = fields + instance_fields(config);
    if (source == Source::served || source == Source::batched)
        fields = fields + registry_fields(config);
    if (source == Source::batched) fields.push_back(pick(client_fields(config), "api_key"));
    if (source == Source::served) fields = fields + server_fields(config);
    if (source == Source::daemon || source == Source::local_or_daemon)
        fields = fields + client_fields(config);
    return fields + log_fields(config);
}

std::string flag_of(const Field& field) {
    std::string name = fmt::format("--{}", field.name);
    std::replace(name.begin(), name.end(), '_', '-');
    return name;
}

int run_command_line(int argc, char** argv) {
    std::signal(SIGXFSZ, SIG_IGN);  // A file that passes `ulimit -f` then fails as on a full disk.
    try {
        start_log(log_format_named(""));
        return parse_and_run(argc, argv);
    } catch (const std::invalid_argument& error) {
        print_error(error.what());
        return exit_usage;
    } catch (const std::exception& error) {
        print_error(explain_failure(error));
        return exit_failure;
    }
}

}  // namespace coild::daemon
