#include "daemon/cli/command_line.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <list>
#include <nlohmann/json.hpp>

#include "daemon/cli/command.h"
#include "daemon/input/wording.h"
#include "daemon/log.h"

namespace coild::daemon {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

/// Fields as flags. CLI11 only gathers their words; the fields judge them.
class Flags {
public:
    void add(CLI::App& app, const Fields& fields, const std::string& group) {
        for (const Field& field : fields) {
            std::string name = fmt::format("--{}", field.name);
            std::replace(name.begin(), name.end(), '_', '-');
            std::string help(field.help);
            if (!field.number.empty() && field.number != "0") help += " [" + field.number + ']';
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
        if (const auto& argument = command_.argument) {
            app_.add_option(std::string(argument->name), argument_, std::string(argument->help))
                ->required(argument->required);
        }
        own_flags_.add(app_, command_.options, "Options");
        if (command_.source == Source::none) return;
        app_.add_option("--config", config_file_, "A JSON file of settings")->type_name("FILE");
        other_flags_.add(app_, log_fields(config_), "Options");
        if (command_.source == Source::served)
            other_flags_.add(app_, server_fields(config_), "Serving");
        if (command_.source == Source::local_or_daemon)
            other_flags_.add(app_, client_fields(config_), "Options");
        engine_flags_.add(app_, engine_fields(config_), "Engine");
    }

    bool chosen() const { return app_.parsed(); }

    void run() {
        const Json options = own_flags_.apply();
        if (command_.source != Source::none) configure();
        Invocation invocation{config_, options};
        if (command_.argument && app_.count(std::string(command_.argument->name)) > 0)
            invocation.argument = argument_;
        command_.run(invocation);
    }

private:
    using Source = Command::Source;

    void configure() {
        load_config(config_, config_file_);
        const Json engine = engine_flags_.apply();
        const Json other = other_flags_.apply();
        if (config_.log_level.empty())
            config_.log_level = command_.source == Source::served ? "info" : "warning";
        start_log(log_format_named(config_.log_format));
        spdlog::set_level(spdlog::level::from_str(config_.log_level));

        if (command_.source != Source::local_or_daemon) {
            if (!config_.model.empty()) return;
            throw std::invalid_argument(
                "No model is named. Give --model, such as --model openai-community/gpt2.");
        }
        if (engine.contains("model")) {
            if (other.contains("connect"))
                throw std::invalid_argument("Give either --model or --connect, not both.");
            config_.connect.reset();
        }
        if (!engine.empty() && (config_.connect || config_.model.empty())) {
            throw std::invalid_argument(fmt::format(
                "A running daemon has its own \"{}\". Give --model to run a model here.",
                engine.begin().key()));
        }
    }

    Command command_;
    CLI::App& app_;
    Config config_;
    std::string config_file_;
    std::string argument_;
    Flags own_flags_;
    Flags engine_flags_;
    Flags other_flags_;
};

/// Names the first word that fitted nowhere, and the command or flag that was probably meant.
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

int parse_and_run(int argc, char** argv) {
    CLI::App app("coild keeps a language model on an OpenCL device and serves it.", "coild");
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
    return {serve_command(),   generate_command(), perplexity_command(), status_command(),
            devices_command(), bench_command(),    tune_command()};
}

int run_command_line(int argc, char** argv) {
    try {
        start_log(LogFormat::text);
        return parse_and_run(argc, argv);
    } catch (const std::invalid_argument& error) {
        std::cerr << "coild: " << error.what() << '\n';
        return exit_usage;
    } catch (const std::exception& error) {
        std::cerr << "coild: " << error.what() << '\n';
        return exit_failure;
    }
}

}  // namespace coild::daemon
