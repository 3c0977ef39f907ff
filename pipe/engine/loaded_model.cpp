#include "pipe/engine/loaded_model.h"

#include <utility>

#include "pipe/machine/machine.h"

namespace coild::pipe {

EngineInfo engine_info(const Machine& machine) {
    EngineInfo info{.options = machine.options};
    info.options.device = machine.device.name();
    info.options.threads = machine.device.compute_units();
    info.options.weights = machine.layout.weights.usual->name;
    info.options.kv_type = kv_type_name(machine.layout.kv_type);
    info.options.storage = storage_name(machine.device.storage());
    info.options.kernels = machine.layout.team == 1 ? "cpu" : "gpu";
    info.options.max_tasks = machine.layout.max_tasks;
    info.options.max_rows = machine.layout.max_rows;
    info.options.kv_memory_bytes = machine.plan.bytes(Role::cache);
    info.context = machine.layout.context;
    info.weight_bytes = machine.plan.bytes(Role::weights);
    info.weights_version = machine.weights->version();
    info.fingerprint = machine.fingerprint(info.weights_version);
    return info;
}

LoadedModel::LoadedModel(const Source& source, const Device& device, WorkerPool& workers,
                         const EngineOptions& options, const Executor& executor,
                         std::shared_ptr<PrefixStore> store, const model::Progress& progress)
    : model_(source.model),
      machine_(std::make_unique<Machine>(device, workers, source, options, progress)),
      info_(engine_info(*machine_)),
      pipeline_(*machine_, executor, std::move(store)),
      updater_(model_, *machine_, pipeline_) {}

LoadedModel::~LoadedModel() = default;

}  // namespace coild::pipe
