#pragma once

#include <memory>
#include <string>
#include <utility>

#include "pipe/audit/auditor.h"
#include "pipe/machine/machine.h"

namespace coild::pipe {

/// All that a cycle's launches name. A queued cycle holds on to it.
struct Binding {
    std::shared_ptr<const Weights> weights;
    std::string weights_version;
    std::shared_ptr<Auditor> auditor;  ///< Null unless the plan is audited.
    Launches launches;
};

/// A version of the weights. It lasts while it is current or a task that began on it does.
class Version {
public:
    explicit Version(std::shared_ptr<const Weights> weights)
        : weights_(std::move(weights)), id_(weights_->hash()) {}

    const std::shared_ptr<const Weights>& weights() const { return weights_; }
    VersionId id() const { return id_; }

    /// The same binding serves every cycle until the audit changes.
    std::shared_ptr<const Binding> bind(const Machine& machine,
                                        const std::shared_ptr<Auditor>& auditor) {
        if (!binding_ || binding_->auditor != auditor) {
            binding_ = std::make_shared<const Binding>(Binding{
                weights_, weights_->version(), auditor,
                auditor ? auditor->bind(*weights_)
                        : machine.bind(machine.plan.steps, weights_->places(machine.arena))});
        }
        return binding_;
    }

    void unbind() { binding_.reset(); }

private:
    std::shared_ptr<const Weights> weights_;
    VersionId id_;
    std::shared_ptr<const Binding> binding_;
};

}  // namespace coild::pipe
