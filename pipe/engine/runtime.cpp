#include "pipe/engine/runtime.h"

#include <utility>

#include "pipe/device/device.h"
#include "pipe/device/discovery.h"
#include "pipe/device/quota.h"

namespace coild::pipe {

Runtime::Runtime() : workers_(usable_cpus()) {}

Runtime::~Runtime() = default;

const Device& Runtime::device(const EngineOptions& options) {
    try {
        const cl::Device handle = find_device(options.device, options.threads);
        const Storage storage = parse_storage(options.storage).value_or(default_storage(handle));
        const std::lock_guard lock(mutex_);
        for (const std::unique_ptr<Device>& open : devices_) {
            if (open->handle()() == handle() && open->storage() == storage) return *open;
        }
        return *devices_.emplace_back(std::make_unique<Device>(handle, storage));
    } catch (const cl::Error& error) {
        throw setup_error(error);
    }
}

std::shared_ptr<LoadedModel> Runtime::load(const Source& source, const EngineOptions& options,
                                           const model::Progress& progress) {
    auto loaded = std::make_shared<LoadedModel>(source, device(options), workers_, options,
                                                executor(), progress);
    {
        const std::lock_guard lock(mutex_);
        models_.push_back(loaded);
    }
    spawn(executor(), [this, loaded](const Yield& yield) { serve(loaded, yield); });
    return loaded;
}

void Runtime::serve(const std::shared_ptr<LoadedModel>& model, const Yield& yield) {
    try {
        model->pipeline().run(yield);
    } catch (const DeviceLost& error) {
        if (!on_device_lost_) throw;
        on_device_lost_(error);
        return;  // The model stays in models_, so that its memory is never freed.
    }
    model->pipeline().stop_audit(yield);
    const std::lock_guard lock(mutex_);
    std::erase(models_, model);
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
