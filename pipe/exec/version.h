#pragma once

#include <memory>
#include <string>
#include <utility>

#include "pipe/audit/auditor.h"
#include "pipe/machine/machine.h"

namespace coild::pipe {

/// The plan's launches with their arguments set, and the owners of the memory that those point to.
/// A queued cycle keeps its binding alive.
struct Binding {
    std::shared_ptr<const Weights> weights;
    std::string weights_version;
    std::shared_ptr<Auditor> auditor;  ///< Null unless the plan is audited.
    std::vector<Launches> launches;    ///< Of each stage.
};

/// A version of the weights. It lives while it is the current one or a task uses it.
class Version {
public:
    explicit Version(std::shared_ptr<const Weights> weights)
        : weights_(std::move(weights)), id_(weights_->hash()) {}

    const std::shared_ptr<const Weights>& weights() const { return weights_; }
    VersionId id() const { return id_; }

    /// Returns the same binding for every cycle until an audit starts or stops.
    std::shared_ptr<const Binding> bind(const Machine& machine,
                                        const std::shared_ptr<Auditor>& auditor) {
        if (binding_ && binding_->auditor == auditor) return binding_;
        Binding binding{weights_, weights_->version(), auditor};
        for (const Stage& stage : machine.stages) {
            binding.launches.push_back(auditor ? auditor->bind(binding.launches.size(), *weights_)
                                               : stage.bind(stage.plan.steps,
                                                            weights_->places(stage.arena),
                                                            stage.plan.shortcuts));
        }
        binding_ = std::make_shared<const Binding>(std::move(binding));
        return binding_;
    }

    /// Lets go of the binding, and so of a stopped audit's memory.
    void unbind() { binding_.reset(); }

private:
    std::shared_ptr<const Weights> weights_;
    VersionId id_;
    std::shared_ptr<const Binding> binding_;
};

}  // namespace coild::pipe
