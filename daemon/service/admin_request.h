// The requests that only an administrator may make.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "daemon/schema/field.h"
#include "daemon/service/request.h"
#include "pipe/audit/options.h"

namespace coild::daemon {

struct UpdateRequest : ModelRequest {
    std::string path;
    bool revert = false;
};

struct UnloadRequest : ModelRequest {};

/// What to audit. The `audit` op and the config file both fill this.
struct AuditSettings {
    std::string file;
    std::vector<std::string> steps = pipe::AuditOptions().steps;
    std::vector<std::string> buffers{"activations"};
    std::uint64_t max_bytes = pipe::AuditOptions().max_file_bytes;

    pipe::AuditOptions options(std::string model) const;
};

struct AuditRequest : ModelRequest {
    std::string action = "status";
    AuditSettings settings;
};

Fields fields_of(UpdateRequest& request);
Fields fields_of(AuditRequest& request);

/// The fields of the op, under their names in the config.
Fields audit_keys(AuditSettings& settings);

}  // namespace coild::daemon
