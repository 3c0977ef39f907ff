#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>

#include "daemon/service/model_catalog.h"
#include "pipe/engine/runtime.h"

namespace coild::daemon {

/// How much may be loaded at once. 0 sets no limit but the devices' own memory.
struct Capacity {
    std::uint32_t models = 0;
    std::uint64_t bytes = 0;  ///< On each device.
};

/// Loads a model when a request first needs it, and unloads it when it is idle or in the way. Loads
/// run one at a time on a worker, while the models that are loaded go on serving.
class ModelRegistry {
public:
    ModelRegistry(ModelCatalog catalog, Capacity capacity, pipe::Runtime& runtime);
    ModelRegistry(const ModelRegistry&) = delete;
    ModelRegistry& operator=(const ModelRegistry&) = delete;

    ModelCatalog& catalog() { return catalog_; }
    const ModelCatalog& catalog() const { return catalog_; }
    std::vector<std::shared_ptr<ServedModel>> loaded() const;

    /// Blocks while it loads the models that are to be preloaded. Call it before the runtime runs.
    void start(const model::Progress& progress);

    /// Yields until the model is loaded. It stays loaded as long as the result lasts. The requests
    /// that wait for a load are limited as the model's tasks are. Throws RequestError.
    ModelUse acquire(const NamedModel& named, std::uint32_t max_queue, RequestHandle& handle,
                     const pipe::Yield& yield);

    /// Yields until the model's running requests have ended and its memory is free. Requests that
    /// come meanwhile wait, and load it again. Returns false if it was not loaded.
    bool unload(ModelEntry& entry, const pipe::Yield& yield);

    /// Abandons a load that has begun, and yields until no work is left.
    void stop(const pipe::Yield& yield);

private:
    struct Opened;

    void spawn(std::function<void(const pipe::Yield&)> work);
    void close_if_changed(const std::shared_ptr<ModelEntry>& entry);
    Opened open(const ModelSettings& settings, const model::Progress& progress, model::Fetch fetch);
    std::shared_ptr<ServedModel> load(const ModelSettings& settings, Opened& opened,
                                      const model::Progress& progress);
    void adopt(ModelEntry& entry, const Opened& opened, std::shared_ptr<ServedModel> model);
    void wait_for_load(const std::shared_ptr<ModelEntry>& entry, std::uint32_t max_queue,
                       RequestHandle& handle, const pipe::Yield& yield);
    void serve_loads(const pipe::Yield& yield);
    void load_on_demand(ModelEntry& entry, const pipe::Yield& yield);
    std::vector<std::shared_ptr<ModelEntry>> eviction_candidates(const Opened& opened) const;
    bool make_room(const Opened& opened, const std::function<bool()>& is_wanted,
                   const pipe::Yield& yield);
    void unload_idle_models(const pipe::Yield& yield);
    bool close(ModelEntry& entry, std::string_view reason, const std::function<bool()>& is_wanted,
               const pipe::Yield& yield);

    ModelCatalog catalog_;
    Capacity capacity_;
    pipe::Runtime& runtime_;
    pipe::Signal changed_;
    std::deque<std::shared_ptr<ModelEntry>> wanted_;  // To be loaded, in this order.
    int freeing_ = 0;     // Models that are no longer offered, but still have their memory.
    int coroutines_ = 0;  // Of the registry's own.
    std::atomic<bool> stopping_ = false;
};

}  // namespace coild::daemon
