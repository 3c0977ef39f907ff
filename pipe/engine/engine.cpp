#include "pipe/engine/engine.h"

#include "pipe/machine/machine.h"
#include "pipe/plan/digest.h"
#include "pipe/program/program.h"

namespace coild::pipe {

Engine::Engine(const model::Model& model, const EngineOptions& options,
               const model::Progress& progress) {
    try {
        machine_ = std::make_unique<Machine>(model, options, progress);
    } catch (const cl::Error& error) {
        throw std::runtime_error("The device could not be set up: " + describe(error) + ".");
    }
    const Device& device = machine_->device;
    const Layout& layout = machine_->layout;

    info_.options = options;
    info_.options.device = device.name();
    info_.options.threads = device.compute_units();
    info_.options.weights = layout.weights.name();
    info_.options.kv_type = layout.kv_f16 ? "f16" : "f32";
    info_.options.storage = storage_name(device.storage());
    info_.options.kernels = layout.team == 1 ? "cpu" : "gpu";
    info_.options.kv_memory_bytes = machine_->plan.bytes(Role::cache);
    info_.context = layout.shape.context;
    info_.weight_bytes = machine_->plan.bytes(Role::weights);
    info_.weights_version = machine_->weights->version();

    std::string scales;
    for (const Step& step : machine_->plan.steps) scales += fmt::format(" {}", step.shape.scale);
    identity_ = digest(device.identity() + program_identity(layout) + scales);
    info_.fingerprint = fingerprint(info_.weights_version);
}

std::string Engine::fingerprint(const std::string& weights_version) const {
    return digest(identity_ + weights_version);
}

Engine::~Engine() = default;

}  // namespace coild::pipe
