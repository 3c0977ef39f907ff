#pragma once

#include <memory>

#include "model/io/progress.h"
#include "model/loader/model.h"
#include "pipe/api/engine_options.h"
#include "pipe/async/worker_pool.h"
#include "pipe/engine/updater.h"
#include "pipe/exec/pipeline.h"

namespace coild::pipe {

struct Devices;
struct Machine;
struct Source;

EngineInfo engine_info(const Machine& machine);

/// A model on a device, with the pipeline that serves it. Runtime::load() makes one.
class LoadedModel {
public:
    LoadedModel(const Source& source, const Devices& devices, WorkerPool& workers,
                const EngineOptions& options, const Executor& executor,
                std::shared_ptr<PrefixStore> store, const model::Progress& progress);
    LoadedModel(const LoadedModel&) = delete;
    LoadedModel& operator=(const LoadedModel&) = delete;
    ~LoadedModel();

    const model::Model& model() const { return model_; }
    const Machine& machine() const { return *machine_; }
    const EngineInfo& info() const { return info_; }
    Pipeline& pipeline() { return pipeline_; }
    const Pipeline& pipeline() const { return pipeline_; }
    Updater& updater() { return updater_; }

private:
    model::Model model_;
    std::unique_ptr<Machine> machine_;  // A pointer keeps OpenCL's headers out of this one.
    EngineInfo info_;
    Pipeline pipeline_;
    Updater updater_;
};

}  // namespace coild::pipe
