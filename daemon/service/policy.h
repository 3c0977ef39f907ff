#pragma once

#include <string>
#include <vector>

#include "daemon/service/keys.h"
#include "daemon/service/limits.h"

namespace coild::daemon {

/// The service's settings that a reload replaces, all at once.
struct Policy {
    Limits limits;
    Keys api_keys;  ///< If it is empty, clients need no key.
    Keys admin_keys;
    std::vector<std::string> cors_origins;  ///< Pages that may call over HTTP; "*" is any.
    bool log_prompts = false;
    std::vector<std::string> allowed_hosts;  ///< Names of a daemon without keys; "*" is any.
};

}  // namespace coild::daemon
