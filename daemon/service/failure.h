#pragma once

#include <exception>

#include "daemon/schema/error.h"

namespace coild::daemon {

RequestError out_of_memory();

/// What to tell the client whose request threw this. Anything unexpected goes to the log instead.
RequestError failure_of(const std::exception& error);

}  // namespace coild::daemon
