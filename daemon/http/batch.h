#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "daemon/http/exchange.h"

namespace coild::daemon::http {

/// Calls `start` for each of a request's prompts, which `field` lists and each of which makes
/// `choices` tasks. Throws RequestError, and names the prompt if there are several.
void start_batch(const Exchange& exchange, std::string_view field, std::size_t prompts,
                 std::size_t choices, const std::function<void(std::size_t)>& start);

}  // namespace coild::daemon::http
