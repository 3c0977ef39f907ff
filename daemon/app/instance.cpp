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

}  // namespace

model::Model open_model(const Config& config, const model::Progress& progress) {
    model::Model model =
        pipe::is_pack(config.model)
            ? pipe::open_pack(config.model, config.engine)
            : model::open_model(model::locate(config.model, config.revision, progress));
    for (const std::string& warning : model.warnings) spdlog::warn("{}", warning);
    pipe::apply_updates(model, config.updates);
    return model;
}

Instance::Instance(const Config& config, Policy policy, const model::Progress& progress)
    : model_(open_model(config, progress)),
      chat_(model_, config.chat_template),
      engine_(model_, config.engine, progress),
      pipeline_(engine_, executor()),
      service_(config.served_name.empty() ? config.model : config.served_name, model_, chat_,
               engine_, pipeline_, std::move(policy), executor()),
      server_(service_, executor()) {
    if (!config.audit.file.empty()) pipeline_.start_audit(config.audit.options());
}

void Instance::run(const std::function<void()>& on_end) {
    pipe::spawn(executor(), [this](const pipe::Yield& yield) { run_pipeline(yield); });
    pipe::spawn(executor(), [&](const pipe::Yield& yield) {
        server_.run(yield);
        if (device_lost_) abandon_process();
        server_ended_ = true;
        pipeline_.stop_audit(yield);
        pipeline_.stop();
        if (on_end) on_end();
    });
    try {
        io_.run();
    } catch (const std::exception& error) {
        spdlog::critical("Cannot go on: {}", error.what());
        abandon_process();
    }
}

void Instance::run_pipeline(const pipe::Yield& yield) {
    try {
        pipeline_.run(yield);
    } catch (const pipe::DeviceLost& error) {
        spdlog::critical("{}", error.what());
        if (server_ended_) abandon_process();
        device_lost_ = true;
        server_.stop();
    }
}

}  // namespace coild::daemon
