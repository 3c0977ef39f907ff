#include "daemon/app/instance.h"

#include <spdlog/spdlog.h>

#include <cstdio>
#include <cstdlib>

#include "model/hub/hub.h"
#include "pipe/pack/open.h"
#include "pipe/pack/updated.h"

namespace coild::daemon {
namespace {

/// Destructors would wait for the device, or free memory that it may still write.
[[noreturn]] void abandon_process() {
    std::fflush(nullptr);
    std::_Exit(EXIT_FAILURE);
}

ModelRegistry::Pointer load_served_model(pipe::Runtime& runtime, const Config& config,
                                         const model::Progress& progress) {
    model::Model model = open_model(config, runtime.workers(), progress);
    Chat chat(model, config.chat_template);  // A bad template is refused before the slow part.
    auto loaded = runtime.load(std::move(model), config.engine, progress);
    if (!config.audit.file.empty()) loaded->pipeline().start_audit(config.audit.options());
    return std::make_shared<ServedModel>(
        config.served_name.empty() ? config.model : config.served_name, std::move(loaded),
        std::move(chat));
}

}  // namespace

model::Model open_model(const Config& config, pipe::WorkerPool& workers,
                        const model::Progress& progress) {
    model::Model model =
        pipe::is_pack(config.model)
            ? pipe::open_pack(config.model, config.engine, workers)
            : model::open_model(model::locate(config.model, config.revision, progress));
    for (const std::string& warning : model.warnings) spdlog::warn("{}", warning);
    pipe::apply_updates(model, config.updates);
    return model;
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
