#pragma once

#include "daemon/schema/json.h"

namespace coild::daemon {

class ServedModel;
class Service;

/// The state of the daemon and of one of its models, as every protocol reports it.
Json status_json(const Service& service, const ServedModel& model);

}  // namespace coild::daemon
