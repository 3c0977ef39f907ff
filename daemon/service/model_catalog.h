#pragma once

#include <chrono>
#include <filesystem>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/service/model_settings.h"
#include "daemon/service/request_handle.h"
#include "daemon/service/served_model.h"
#include "pipe/api/device_share.h"

namespace coild::daemon {

/// A model that the daemon offers, whether or not it is loaded.
struct ModelEntry {
    /// The requests that wait for one attempt to load it.
    struct Load {
        std::list<RequestHandle*> waiters;
        TaskLimit limit;  ///< Each waiter counts as one task.
        bool done = false;
        std::optional<RequestError> error;
    };

    explicit ModelEntry(ModelSettings given) : settings(std::move(given)), name(settings.name()) {}

    /// "loaded", "loading", "unloading" or "unloaded".
    std::string_view state() const;

    ModelSettings settings;
    std::string name;
    bool pulled = false;
    std::chrono::system_clock::time_point known_since = std::chrono::system_clock::now();

    // The registry keeps these.
    std::shared_ptr<ServedModel> loaded;
    std::vector<pipe::DeviceShare> shares;  ///< What it takes of each device while it is loaded.
    std::shared_ptr<Load> load;
    std::uint32_t users = 0;    ///< Requests that hold it.
    std::uint32_t closers = 0;  ///< While any wait to unload it, it takes no new users.
    RequestHandle::Clock::time_point last_used;
    std::uint64_t loads = 0;
    std::string problem;  ///< Why the last attempt failed, if it did.

    /// Of all its shares.
    std::uint64_t bytes() const {
        std::uint64_t total = 0;
        for (const pipe::DeviceShare& share : shares) total += share.bytes;
        return total;
    }
};

/// What a name stands for.
struct NamedModel {
    std::shared_ptr<ModelEntry> entry;
    std::string name;           ///< The model's own or its adapter's, and never an alias.
    std::uint32_t adapter = 0;  ///< As in pipe::Task.
};

/// The names of the configured models, and of those that have been pulled.
class ModelCatalog {
public:
    /// The last of `configured` is the default, or else the last that was pulled. An empty
    /// `hub_cache` offers no pulled models; they get the settings `shared`. Throws
    /// std::invalid_argument if a name is used twice.
    ModelCatalog(const std::vector<ModelSettings>& configured, ModelSettings shared,
                 std::filesystem::path hub_cache);

    /// An empty name is the default model. Throws RequestError.
    NamedModel find(std::string_view name);

    /// Catches up with `coild pull` and `coild remove`.
    void refresh();

    /// The pulled ones and then the configured, so the default is the last.
    const std::vector<std::shared_ptr<ModelEntry>>& entries() const { return entries_; }

    /// The models and their adapters, with the default first.
    std::vector<NamedModel> all() const;

private:
    std::optional<NamedModel> find_known(std::string_view name) const;

    std::vector<std::shared_ptr<ModelEntry>> entries_;
    ModelSettings shared_;
    std::filesystem::path hub_cache_;
};

}  // namespace coild::daemon
