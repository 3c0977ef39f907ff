#pragma once

#include <optional>

#include "daemon/service/admin_request.h"
#include "daemon/service/model_registry.h"

namespace coild::daemon {

struct AuditState {
    bool running = false;
    std::optional<pipe::AuditStats> stats;  ///< Of the audit that runs, or that has just ended.
};

/// The operations that change a running daemon. A protocol gets this from Service::admin(), which
/// checks the client's rights. Members throw RequestError.
class Admin {
public:
    /// Once begun, an update runs to its end even if its client leaves.
    pipe::UpdateResult update(const UpdateRequest& request, const pipe::Yield& yield) const;

    AuditState audit(const AuditRequest& request, const pipe::Yield& yield) const;

private:
    friend class Service;
    explicit Admin(const ModelRegistry& models) : models_(models) {}

    const ModelRegistry& models_;
};

}  // namespace coild::daemon
