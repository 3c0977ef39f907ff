#include "pipe/engine/loaded_model.h"

#include <utility>

#include "pipe/machine/machine.h"

namespace coild::pipe {

EngineInfo engine_info(const Machine& machine) {
    EngineInfo info{.options = machine.options};
    info.options.device.clear();
    for (const Stage& stage : machine.stages)
        info.options.device += (info.options.device.empty() ? "" : ", ") + stage.device.name();
    info.options.threads = machine.last.device.compute_units();
    info.options.weights = machine.layout.weights.usual->name;
    info.options.kv_type = kv_type_name(machine.layout.kv_type);
    info.options.storage = storage_name(machine.last.device.storage());
    info.options.kernels = machine.layout.kernel_family();
    info.options.max_tasks = machine.layout.max_tasks;
    info.options.max_rows = machine.layout.max_rows;
    info.options.kv_memory_bytes = machine.bytes(Role::cache);
    info.context = machine.layout.context;
    info.weight_bytes = machine.bytes(Role::weights);
    info.weights_version = machine.weights->version();
    info.fingerprint = machine.fingerprint(info.weights_version);
    return info;
}

LoadedModel::LoadedModel(const Source& source, const Devices& devices, WorkerPool& workers,
                         const EngineOptions& options, const Executor& executor,
                         std::shared_ptr<PrefixStore> store, const model::Progress& progress)
    : model_(source.model),
      machine_(std::make_unique<Machine>(devices, workers, source, options, progress)),
      info_(engine_info(*machine_)),
      pipeline_(*machine_, executor, std::move(store)),
      updater_(model_, *machine_, pipeline_) {}

LoadedModel::~LoadedModel() = default;

}  // namespace coild::pipe
