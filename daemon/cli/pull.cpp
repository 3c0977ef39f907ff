// The commands that look after the hub's cache.
#include <algorithm>
#include <iostream>

#include <fmt/format.h>

#include "daemon/cli/command.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/schema/types.h"
#include "model/hub/cached_models.h"

namespace coild::daemon {
namespace {

std::string size_text(std::uint64_t bytes) {
    const double megabytes = static_cast<double>(bytes) / 1e6;
    return megabytes < 1000 ? fmt::format("{:.0f} MB", megabytes)
                            : fmt::format("{:.1f} GB", megabytes / 1000);
}

void print_models(const std::vector<model::CachedModel>& models) {
    if (models.empty()) {
        std::cerr << "There are no models yet. `coild pull NAME` fetches one.\n";
        return;
    }
    std::size_t width = 0;
    for (const model::CachedModel& model : models) width = std::max(width, model.name.size());
    const auto print = [&](std::string_view name, std::string_view size, std::string_view pulled) {
        std::cout << fmt::format("{:<{}}  {:>8}  {}\n", name, width, size, pulled);
    };
    print("NAME", "SIZE", "PULLED");
    for (const model::CachedModel& model : models)
        print(model.name, size_text(model.bytes()), model.pulled ? "yes" : "no");
}

void print_models_as_json(const std::vector<model::CachedModel>& models) {
    Json list = Json::array();
    for (const model::CachedModel& model : models) {
        list.push_back({{"name", model.name},
                        {"path", model.path().string()},
                        {"bytes", model.bytes()},
                        {"pulled", model.pulled}});
    }
    std::cout << to_line(list) << '\n';
}

}  // namespace

Command pull_command() {
    const auto revision = std::make_shared<std::string>();
    return {.name = "pull",
            .help = "Download a model from the hub, for daemons to load on demand",
            .arguments = {{"MODEL", "A hub name, with :Q4_K_M or the like for a GGUF file", true}},
            .options = {field("revision", *revision, types::text(), "A branch, tag or commit")},
            .run = [revision](const Invocation& invocation) {
                const model::CachedModel model = model::pull_model(
                    invocation.arguments.front(), *revision, ProgressBar().callback(),
                    model::HubSettings::from_environment());
                std::cout << fmt::format("Pulled {} ({}).\n", model.name, size_text(model.bytes()));
            }};
}

Command list_command() {
    const auto json = std::make_shared<bool>(false);
    return {.name = "list",
            .help = "List the models in the hub's cache",
            .options = {field("json", *json, types::boolean(), "Print the list as JSON")},
            .run = [json](const Invocation& /*invocation*/) {
                (*json ? print_models_as_json : print_models)(
                    model::cached_models(model::HubSettings::from_environment().cache));
            }};
}

Command remove_command() {
    return {.name = "remove",
            .help = "Remove a model from the hub's cache",
            .arguments = {{"MODEL", "A name from `coild list`", true}},
            .run = [](const Invocation& invocation) {
                const std::string& name = invocation.arguments.front();
                model::remove_model(model::HubSettings::from_environment().cache, name);
                std::cout << "Removed " << name << ".\n";
            }};
}

}  // namespace coild::daemon
