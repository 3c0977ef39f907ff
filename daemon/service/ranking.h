#pragma once

#include "daemon/schema/json.h"
#include "daemon/service/request.h"
#include "daemon/service/result.h"

namespace coild::daemon {

/// The list of results that Cohere's and Jina's APIs have: the best first, and equals in order.
Json ranking_json(const RerankRequest& request, const Summary& summary);

}  // namespace coild::daemon
