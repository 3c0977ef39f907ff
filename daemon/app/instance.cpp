#include "daemon/app/instance.h"

#include <spdlog/spdlog.h>

#include <cstdio>
#include <cstdlib>

#include "pipe/pack/open.h"

namespace coild::daemon {
namespace {

/// Destructors would wait for the device, or free memory that it may still write.
[[noreturn]] void abandon_process() {
    std::fflush(nullptr);
    std::_Exit(EXIT_FAILURE);
}

ModelRegistry::Pointer load_served_model(pipe::Runtime& runtime, const Config& config,
                                         const model::Progress& progress) {
    const pipe::Source source = open_model(config, runtime.workers(), progress);
    Chat chat(source.model,
              config.chat_template);  // A bad template is refused before the slow part.
    auto loaded = runtime.load(source, config.engine, progress);
    if (!config.audit.file.empty()) loaded->pipeline().start_audit(config.audit.options());
    return std::make_shared<ServedModel>(
        config.served_name.empty() ? config.model : config.served_name, std::move(loaded),
        std::move(chat));
}

}  // namespace

pipe::Source open_model(const Config& config, pipe::WorkerPool& workers,
                        const model::Progress& progress) {
    pipe::Source source =
        pipe::open_source(config.model, config.revision, config.engine, workers, progress);
    for (const std::string& warning : source.model.warnings) spdlog::warn("{}", warning);
    source.apply_updates(config.updates);
    return source;
}

Instance::Instance(const Config& config, Policy policy, const model::Progress& progress)
    : service_(ModelRegistry({load_served_model(runtime_, config, progress)}), std::move(policy),
               runtime_.workers()),
      server_(service_, executor()) {}

void Instance::run(const std::function<void()>& on_end) {
    runtime_.on_device_lost([this](const pipe::DeviceLost& error) {
        spdlog::critical("{}", error.what());
        if (server_ended_) abandon_process();
        device_lost_ = true;
        server_.stop();
    });
    pipe::spawn(executor(), [&](const pipe::Yield& yield) {
        server_.run(yield);
        if (device_lost_) abandon_process();
        server_ended_ = true;
        runtime_.stop();
        if (on_end) on_end();
    });
    try {
        runtime_.run();
    } catch (const std::exception& error) {
        spdlog::critical("Cannot go on: {}", error.what());
        abandon_process();
    }
}

}  // namespace coild::daemon
