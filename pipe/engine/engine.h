#pragma once

#include <memory>

#include "model/io/progress.h"
#include "model/loader/model.h"
#include "pipe/api/engine_options.h"

namespace coild::pipe {

struct Machine;

/// A model on a device, ready for one Pipeline at a time.
class Engine {
public:
    /// Loads the weights, compiles the kernels and warms them up. That blocks, and needs more stack
    /// than a context has. Throws std::invalid_argument for a bad option, else std::runtime_error.
    Engine(const model::Model& model, const EngineOptions& options,
           const model::Progress& progress);
    ~Engine();

    const EngineInfo& info() const { return info_; }

    /// A hash of everything that the bits of a result depend on, with these weights.
    std::string fingerprint(const std::string& weights_version) const;

    Machine& machine() { return *machine_; }
    const Machine& machine() const { return *machine_; }

private:
    std::unique_ptr<Machine> machine_;
    EngineInfo info_;
    std::string identity_;
};

}  // namespace coild::pipe
