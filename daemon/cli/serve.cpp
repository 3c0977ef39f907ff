#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <boost/asio/post.hpp>
#include <cstring>
#include <iostream>

#include "daemon/app/instance.h"
#include "daemon/app/listen_addresses.h"
#include "daemon/cli/command.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/cli/signals.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "daemon/systemd/notify.h"
#include "daemon/systemd/watchdog.h"
#include "pipe/async/memory_reserve.h"

namespace coild::daemon {
namespace {

/// The usual soft limit of 1,024 descriptors is there for select(), which nothing here uses.
void raise_descriptor_limit() {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

Policy checked_policy(const Config& config, const ListenAddresses& addresses) {
    Policy policy = read_policy(config);
    addresses.check_keys_required(config, policy);
    return policy;
}

/// A restart must neither fail on the last run's audit nor overwrite it.
std::string unused_name(const std::string& file) {
    std::string name = file;
    for (int number = 1; std::filesystem::exists(name); ++number)
        name = fmt::format("{}.{}", file, number);
    if (name != file) spdlog::warn("{} exists, so the audit goes to {}.", file, name);
    return name;
}

void load_models(Instance& instance, const std::vector<ModelSettings>& models) {
    ProgressBar bar;
    systemd::StartProgress status;
    const model::Progress progress = [&](std::string_view what, std::uint64_t done,
                                         std::uint64_t total) {
        bar.show(what, done, total);
        status.show(what, done, total);
    };
    // No request starts a download, so this is the time. One bad model must not stop the others.
    for (const ModelSettings& model : models) {
        try {
            if (!model.preload.value_or(false)) download(model, progress);
        } catch (const std::runtime_error& error) {
            spdlog::error("Requests for {} will fail. {}", quote(model.name()), error.what());
        }
    }
    instance.load(progress);
}

std::string status_line(const Service& service) {
    const auto& entries = service.models().catalog().entries();
    if (entries.size() != 1 || !entries.front()->loaded)
        return fmt::format("Serving {} model{}.", entries.size(), entries.size() == 1 ? "" : "s");
    const pipe::EngineOptions& engine = entries.front()->loaded->engine().options;
    return fmt::format("Serving {} on {}: {} weights, depth {}, up to {} tasks.",
                       entries.front()->name, engine.device, engine.weights, engine.depth,
                       engine.max_tasks);
}

/// Reads and checks everything before it changes anything.
void reload(const Invocation& invocation, const ListenAddresses& addresses, Service& service) {
    systemd::notify_reloading();
    std::string status = status_line(service);
    try {
        const Config config = invocation.read_config();
        service.set_policy(checked_policy(config, addresses));
        for (const std::string& key : changes_for_restart(invocation.config, config))
            spdlog::warn("\"{}\" has changed, which takes a restart.", key);
        spdlog::set_level(spdlog::level::from_str(config.log_level));
        spdlog::info("Reloaded the keys, the limits and the log level.");
    } catch (const std::exception& error) {
        spdlog::error("The reload is refused, and the old settings stay. {}", error.what());
        status += " The last reload was refused.";
    }
    systemd::notify_ready(status);
}

void drain(Instance& instance) {
    const auto timeout = instance.service().limits().drain_timeout;
    systemd::notify_stopping(timeout);
    instance.server().drain();
    spdlog::info("Stopping; running requests have {} ms to end.", timeout.count());
}

void serve(const Invocation& invocation) {
    const Config& config = invocation.config;
    const auto passed = systemd::take_sockets();
    Signals signals;
    std::signal(SIGPIPE, SIG_IGN);  // A log that nobody reads any more must not end the daemon.
    raise_descriptor_limit();
    const ListenAddresses addresses(config, passed);
    Policy policy = checked_policy(config, addresses);
    addresses.check_free();

    std::vector<ModelSettings> models = configured_models(config);
    for (ModelSettings& model : models) model.audit.file = unused_name(model.audit.file);

    Instance instance(make_catalog(config, models), config.capacity, std::move(policy));
    Service& service = instance.service();
    const pipe::Executor executor = instance.executor();
    if (config.listen_early) addresses.open(instance.server(), executor);
    instance.server().refuse_during(
        {errors::loading, "The daemon is loading its models. Try again later."},
        [&] { load_models(instance, models); });
    pipe::hold_memory_reserve();
    spdlog::info("{}", status_line(service));

    const Signals::Handler handler(
        signals,
        {.stop = [&] { post(executor, [&] { drain(instance); }); },
         .reload = [&] { post(executor, [&] { reload(invocation, addresses, service); }); }});
    if (!config.listen_early) addresses.open(instance.server(), executor);
    systemd::Watchdog watchdog(service, executor);
    systemd::notify_ready(status_line(service));
    instance.run([&] { watchdog.stop(); });
}

void check_config(const Config& config) {
    checked_policy(config, ListenAddresses(config, {}));
    const auto check_readable = [](const char* key, const std::string& path) {
        if (path.empty() || access(path.c_str(), R_OK) == 0) return;
        throw std::invalid_argument(
            fmt::format(R"("{}": cannot read {}: {}.)", key, path, std::strerror(errno)));
    };
    const std::vector<ModelSettings> models = configured_models(config);
    make_catalog(config, models);
    for (const ModelSettings& model : models) {
        // Anything else may be the name of a model in the hub.
        if (model.model.starts_with('/') || model.model.starts_with('.'))
            check_readable("model", model.model);
        check_readable("chat_template", model.chat_template);
        for (const std::string& path : model.updates) check_readable("updates", path);
        for (const auto& [name, path] : model.adapters) check_readable("adapter", path);
    }
    std::cout << "The settings are valid.\n";
}

}  // namespace

Command serve_command() {
    const auto only_check = std::make_shared<bool>(false);
    return {.name = "serve",
            .help = "Serve models, and answer requests on sockets and over HTTP",
            .source = Command::Source::served,
            .options = {field("check_config", *only_check, types::boolean(),
                              "Check the settings and the key files, and exit")},
            .run = [only_check](const Invocation& invocation) {
                *only_check ? check_config(invocation.config) : serve(invocation);
            }};
}

}  // namespace coild::daemon
