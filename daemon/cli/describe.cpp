// The man page, the shell's completion and the config's schema, made from the commands' tables.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/command.h"
#include "daemon/schema/wording.h"

namespace coild::daemon {
namespace {

std::string roff(std::string_view text) {
    std::string out = "\\&";  // This keeps roff from reading the text as a command.
    for (const char letter : text) {
        if (letter == '-' || letter == '\\') out += '\\';
        out += letter == '\\' ? 'e' : letter;
    }
    return out;
}

void print_man_options(const Fields& fields) {
    for (const Field& option : fields) {
        const bool is_flag = option.notation == Notation::flag;
        std::cout << fmt::format(".TP\n\\fB{}\\fR{}\n{}.\n", roff(flag_of(option)),
                                 is_flag ? "" : " \\fIVALUE\\fR", roff(option.help));
        if (!is_flag && option.expects != "a string" && option.expects != "a path")
            std::cout << fmt::format("It takes {}.\n", roff(option.expects));
        if (const auto value = option.initial_value.value_or(0))
            std::cout << fmt::format("The default is {}.\n", value);
    }
}

void print_man_page() {
    std::cout << ".TH COILD 1 \"\" \"coild " COILD_VERSION "\"\n"
              << R"(.SH NAME
coild \- serve a language model from an OpenCL device
.SH SYNOPSIS
.B coild
.I COMMAND
.RI [ FLAG ...]
.RI [ ARGUMENT ...]
.SH DESCRIPTION
coild keeps a language model on an OpenCL device, and answers JSON lines on sockets and the APIs of OpenAI, Anthropic and Ollama over HTTP.
Its other commands load a model themselves, given \fB\-\-model\fR, or else ask a running daemon.
.SH COMMANDS
)";
    for (const Command& command : commands()) {
        std::cout << fmt::format(".SS coild {}", command.name);
        for (const auto& argument : command.arguments)
            std::cout << (argument.required ? " " : " [") << argument.name
                      << (argument.required ? "" : "]");
        std::cout << '\n' << roff(command.help) << ".\n";
        for (const auto& argument : command.arguments)
            std::cout << fmt::format(".TP\n.I {}\n{}.\n", argument.name, roff(argument.help));
        print_man_options(command.options);
    }
    std::cout << R"(.SH SETTINGS
Each setting is a flag, a variable and a key of the JSON file that \fB\-\-config\fR or COILD_CONFIG names: \fB\-\-max\-tasks\fR, COILD_MAX_TASKS and max_tasks.
A flag overrides the variable, which overrides the file.
)";
    Config config;
    print_man_options(fields_of(config));
    std::cout << R"(.SH SIGNALS
SIGHUP makes a daemon read its keys, limits and log level again.
SIGTERM or SIGINT makes it finish its running requests and exit; a second one ends it at once.
.SH EXIT STATUS
0 for success, 1 for a failure, and 2 for bad usage or a bad setting.
.SH FILES
.TP
.I /etc/coild/coild.json
The settings of coild.service.
.TP
.I /run/coild/coild.sock
Its socket.
.TP
.I /usr/share/doc/coild/
The manual; operating.md is the place to start.
)";
}

/// One arm of the completion's `case`, which gives the words that may come next.
void print_completions(const Command& command) {
    Config config;
    std::vector<std::string> flags{"--help"};
    if (command.source != Command::Source::none) flags.emplace_back("--config");
    std::string choices;
    for (const Field& option : command.options + settings_of(command.source, config)) {
        flags.push_back(flag_of(option));
        const std::vector<std::string> names =
            Json::parse(option.schema).value("enum", Json::array());
        if (names.empty()) continue;
        choices += fmt::format("        [[ $3 == {} ]] && words='{}'\n", flags.back(),
                               fmt::join(names, " "));
    }
    std::cout << fmt::format("    {})\n        [[ $2 == -* ]] && words='{}'\n{}        ;;\n",
                             command.name, fmt::join(flags, " "), choices);
}

void print_bash_completion() {
    std::vector<std::string_view> names;
    std::cout << "_coild() {\n    local words=\n    case ${COMP_WORDS[1]} in\n";
    for (const Command& command : commands()) {
        names.push_back(command.name);
        print_completions(command);
    }
    std::cout << fmt::format(R"(    esac
    ((COMP_CWORD == 1)) && words='{} --help --version'
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _coild coild
)",
                             fmt::join(names, " "));
}

/// Prints one key on each line, which keeps the committed copy easy to compare.
void print_config_schema() {
    std::cout << R"({
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "title": "coild's config file",
  "type": "object",
  "additionalProperties": false,
  "properties": {
    "$schema": {"type":"string"})";
    Config config;
    for (const Field& key : fields_of(config)) {
        std::cout << fmt::format(
            R"(,{}    "{}": {{"description":{},{}"anyOf":[{},{{"type":"null"}}]}})", '\n', key.name,
            Json(key.help).dump(),
            key.initial_value ? fmt::format(R"("default":{},)", *key.initial_value) : "",
            key.schema);
    }
    std::cout << "\n  }\n}\n";
}

void print_description(const Invocation& invocation) {
    const std::string& form = invocation.arguments.front();
    if (form == "man") return print_man_page();
    if (form == "bash") return print_bash_completion();
    if (form == "schema") return print_config_schema();
    throw std::invalid_argument(
        fmt::format("FORM must be man, bash or schema; found {}.", quote(form)));
}

}  // namespace

Command describe_command() {
    return {.name = "describe",
            .help = "Print the man page, bash's completion or the config file's schema",
            .arguments = {{"FORM", "man, bash or schema", true}},
            .run = print_description};
}

}  // namespace coild::daemon
