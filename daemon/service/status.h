#pragma once

#include "daemon/schema/json.h"

namespace coild::daemon {

class Service;

/// The state of the daemon and of one of its models, as every protocol reports it. It loads
/// nothing, so it says little about a model that is not loaded. Throws RequestError for an unknown
/// name.
Json status_json(const Service& service, std::string_view model_name);

}  // namespace coild::daemon
