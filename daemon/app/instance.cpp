#include "daemon/app/instance.h"

#include <spdlog/spdlog.h>

#include <cstdio>
#include <cstdlib>

#include "model/hub/settings.h"

namespace coild::daemon {
namespace {

/// Destructors would wait for the device, or free memory that it may still write.
[[noreturn]] void abandon_process() {
    std::fflush(nullptr);
    std::_Exit(EXIT_FAILURE);
}

/// A daemon with models of its own must start even where the hub's settings make no sense.
std::filesystem::path hub_cache() {
    try {
        return model::HubSettings::from_environment().cache;
    } catch (const std::runtime_error& error) {
        spdlog::debug("No pulled models are offered. {}", error.what());
        return {};
    }
}

}  // namespace

ModelCatalog make_catalog(const Config& config, const std::vector<ModelSettings>& models) {
    ModelCatalog catalog(models, config.shared(), config.serve_pulled ? hub_cache() : "");
    if (!catalog.entries().empty()) return catalog;
    throw std::invalid_argument(
        "No model is named. Give --model, such as --model openai-community/gpt2, or \"model\" in "
        "the config file, or fetch one with `coild pull`.");
}

Instance::Instance(ModelCatalog catalog, Capacity capacity, Policy policy)
    : models_(std::move(catalog), capacity, runtime_),
      service_(models_, std::move(policy), runtime_.workers()),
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
        models_.stop(yield);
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
