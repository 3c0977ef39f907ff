#pragma once

#include <optional>

#include "daemon/service/admin_request.h"
#include "pipe/engine/loaded_model.h"

namespace coild::daemon {

struct AuditState {
    bool running = false;
    std::optional<pipe::AuditStats> stats;  ///< Of the audit that runs, or that has just ended.
};

/// Changes a running daemon. Service::admin() decides who may. Members throw RequestError.
class Admin {
public:
    explicit Admin(pipe::LoadedModel& model);

    /// Once begun, an update runs to its end whatever becomes of its client.
    pipe::UpdateResult update(const UpdateRequest& request, const pipe::Yield& yield);

    AuditState audit(const AuditRequest& request, const pipe::Yield& yield);

private:
    void start_audit(const AuditSettings& settings);

    pipe::Pipeline& pipeline_;
    pipe::Updater& updater_;
};

}  // namespace coild::daemon
