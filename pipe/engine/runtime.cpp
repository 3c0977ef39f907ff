#include "pipe/engine/runtime.h"

#include <utility>

#include "pipe/device/device.h"
#include "pipe/device/discovery.h"
#include "pipe/device/quota.h"
#include "pipe/disk/prefix_store.h"
#include "pipe/machine/machine.h"

namespace coild::pipe {

Runtime::Runtime() : workers_(usable_cpus()) {}

Runtime::~Runtime() = default;

Devices Runtime::devices(const EngineOptions& options) {
    try {
        std::vector<const Device*> chosen;
        for (const cl::Device& handle : find_devices(options.device, options.threads)) {
            const Storage storage =
                parse_storage(options.storage).value_or(default_storage(handle));
            const std::lock_guard lock(mutex_);
            auto open = std::ranges::find_if(devices_, [&](const std::unique_ptr<Device>& one) {
                return one->handle()() == handle() && one->storage() == storage &&
                       one->is_profiling() == options.profiling &&
                       std::ranges::count(chosen, one.get()) == 0;
            });
            if (open == devices_.end())
                open = devices_.insert(
                    open, std::make_unique<Device>(handle, storage, options.profiling));
            chosen.push_back(open->get());
        }
        return Devices(std::move(chosen));
    } catch (const cl::Error& error) {
        throw setup_error(error);
    }
}

const Device& Runtime::device(const EngineOptions& options) {
    return *devices(options).all.front();
}

std::vector<DeviceShare> Runtime::shares_needed(const Source& source,
                                                const EngineOptions& options) {
    return planned_shares(devices(options), source, options);
}

std::shared_ptr<PrefixStore> Runtime::prefix_store(const EngineOptions& options) {
    if (options.disk_cache_bytes == 0) return nullptr;
    if (options.cache_folder.empty())
        throw std::invalid_argument("--disk-cache needs a --cache-folder.");
    const std::lock_guard lock(mutex_);
    if (!store_) {
        store_ = std::make_shared<PrefixStore>(options.cache_folder / "prefixes",
                                               options.disk_cache_bytes, workers_.make_strand());
    }
    return store_;
}

std::shared_ptr<LoadedModel> Runtime::load(const Source& source, const EngineOptions& options,
                                           const model::Progress& progress) {
    auto loaded = std::make_shared<LoadedModel>(source, devices(options), workers_, options,
                                                executor(), prefix_store(options), progress);
    {
        const std::lock_guard lock(mutex_);
        models_.push_back(loaded);
    }
    spawn(executor(), [this, model = loaded.get()](const Yield& yield) { serve(*model, yield); });
    return loaded;
}

void Runtime::serve(LoadedModel& model, const Yield& yield) {
    try {
        model.pipeline().run(yield);
    } catch (const DeviceLost& error) {
        if (!on_device_lost_) throw;
        on_device_lost_(error);
        return;  // The model stays in models_, so that its memory is never freed.
    }
    model.pipeline().stop_audit(yield);
    const std::lock_guard lock(mutex_);
    std::erase_if(models_, [&](const auto& one) { return one.get() == &model; });
    unloaded_.notify();
}

void Runtime::wait_until_unloaded(const LoadedModel& model, const Yield& yield) {
    const auto is_loaded = [&] {
        const std::lock_guard lock(mutex_);
        return std::ranges::count(models_, &model, &std::shared_ptr<LoadedModel>::get) != 0;
    };
    while (is_loaded()) unloaded_.wait(yield);
}

void Runtime::unload(LoadedModel& model) {
    model.pipeline().stop();
}

void Runtime::stop() {
    const std::lock_guard lock(mutex_);
    for (const std::shared_ptr<LoadedModel>& model : models_) unload(*model);
}

void Runtime::run() {
    io_.restart();
    io_.run();
}

void Runtime::on_device_lost(std::function<void(const DeviceLost&)> handler) {
    on_device_lost_ = std::move(handler);
}

}  // namespace coild::pipe
