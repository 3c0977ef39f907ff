#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/service/admin_request.h"
#include "model/hub/hub.h"
#include "pipe/api/engine_options.h"
#include "pipe/async/worker_pool.h"
#include "pipe/weights/source.h"

namespace coild::daemon {

/// All that the operator says about one model.
struct ModelSettings {
    std::string model;
    std::string revision = "main";
    std::vector<std::string> updates;
    pipe::EngineOptions engine;

    std::string chat_template;
    AuditSettings audit;
    std::string draft;
    std::map<std::string, std::string> adapters;  ///< The path for each name.

    std::string served_name;
    std::vector<std::string> aliases;
    std::optional<bool> preload;
    std::optional<std::chrono::milliseconds> idle_unload;

    /// As clients see it.
    std::string name() const;

    /// The settings of another model that the operator says nothing more about.
    ModelSettings shared() const;
};

/// Opens the model and applies its updates.
pipe::Source open_model(const ModelSettings& settings, pipe::WorkerPool& workers,
                        const model::Progress& progress,
                        model::Fetch fetch = model::Fetch::if_missing);

/// The same, with its adapters and its draft model.
pipe::Source open_for_serving(const ModelSettings& settings, pipe::WorkerPool& workers,
                              const model::Progress& progress, model::Fetch fetch);

/// Downloads what is missing of the model and its draft model.
void download(const ModelSettings& settings, const model::Progress& progress);

}  // namespace coild::daemon
