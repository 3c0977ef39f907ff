#pragma once

#include <optional>

#include "daemon/service/admin_request.h"
#include "daemon/service/service.h"
#include "pipe/engine/updater.h"

namespace coild::daemon {

struct AuditState {
    bool running = false;
    std::optional<pipe::AuditStats> stats;  ///< Of the audit that runs, or that has just ended.
};

/// The operations that change a running daemon. Members throw RequestError.
class Admin {
public:
    /// Throws `forbidden` unless the client is an administrator.
    Admin(Service& service, RequestHandle& handle, std::string_view key)
        : service_(service), handle_(handle) {
        service.authorise_admin(handle.client(), key);
    }

    /// Once begun, an update runs to its end even if its client leaves.
    pipe::UpdateResult update(const UpdateRequest& request, const pipe::Yield& yield) const;

    AuditState audit(const AuditRequest& request, const pipe::Yield& yield) const;

    /// Returns false if the model was not loaded. It also runs to its end once begun.
    bool unload(const UnloadRequest& request, const pipe::Yield& yield) const;

private:
    Service& service_;
    RequestHandle& handle_;
};

}  // namespace coild::daemon
