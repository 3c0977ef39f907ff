#pragma once

#include "daemon/schema/json_writer.h"

namespace coild::daemon {

class Service;

/// Adds the members of the `status` reply to an open object.
void write_status(JsonWriter& json, const Service& service);

}  // namespace coild::daemon
