#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <boost/asio/io_context.hpp>

#include "model/io/progress.h"
#include "pipe/api/device_share.h"
#include "pipe/async/worker_pool.h"
#include "pipe/engine/loaded_model.h"

namespace coild::pipe {

class Device;
struct Devices;

/// The root of ownership: the executor that serves, the worker pool, the open devices and the
/// loaded models. It must outlive every pointer that it hands out.
///
/// devices(), shares_needed() and load() may be called from any thread. Once run() has begun, the
/// other members and the loaded models belong to its thread.
class Runtime {
public:
    Runtime();
    Runtime(const Runtime&) = delete;
    Runtime& operator=(const Runtime&) = delete;
    ~Runtime();

    Executor executor() { return io_.get_executor(); }
    WorkerPool& workers() { return workers_; }

    /// The devices that the options name, opened at their first use. Options that name the same
    /// device and storage share one Device, and with it one queue. One that a list names twice has
    /// two.
    Devices devices(const EngineOptions& options);
    /// The first of those.
    const Device& device(const EngineOptions& options);

    /// How much of each device's memory load() would take. It throws as load() does.
    std::vector<DeviceShare> shares_needed(const Source& source, const EngineOptions& options);

    /// Loads the weights, compiles the kernels and warms them up, and starts the model's pipeline
    /// on the executor. That blocks, and needs more stack than a coroutine has. Throws
    /// std::invalid_argument for a bad option, and std::runtime_error for any other failure.
    std::shared_ptr<LoadedModel> load(const Source& source, const EngineOptions& options,
                                      const model::Progress& progress);

    /// Stops the model's pipeline; tasks that have not ended get no more output. Once its queued
    /// cycles are back and its audit is written, the last pointer to the model frees its memory.
    void unload(LoadedModel& model);

    /// Yields until the runtime has let go of a model that it was told to unload.
    void wait_until_unloaded(const LoadedModel& model, const Yield& yield);

    /// Unloads every model.
    void stop();

    /// Runs the executor until no model is loaded and no other coroutine is left.
    void run();

    /// `handler` is called after the tasks of a model whose device is lost have failed. With no
    /// handler, DeviceLost leaves run(). Either way the process must exit without destroying the
    /// runtime, since the device may still write to host memory.
    void on_device_lost(std::function<void(const DeviceLost&)> handler);

private:
    void serve(LoadedModel& model, const Yield& yield);
    std::shared_ptr<PrefixStore> prefix_store(const EngineOptions& options);

    std::mutex mutex_;  // Guards devices_, store_ and models_.
    std::vector<std::unique_ptr<Device>> devices_;
    WorkerPool workers_;
    boost::asio::io_context io_{1};
    Signal unloaded_{io_.get_executor()};
    std::shared_ptr<PrefixStore> store_;  // The first model that wants one decides its settings.
    std::vector<std::shared_ptr<LoadedModel>> models_;
    std::function<void(const DeviceLost&)> on_device_lost_;
};

}  // namespace coild::pipe
