#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "daemon/http/exchange.h"

namespace coild::daemon::http {

/// A generation for each of a request's prompts.
using Batch = std::vector<std::unique_ptr<Generation>>;

/// Calls `start` for each prompt, which `field` lists and which makes `choices` tasks. Throws
/// RequestError, and then names the prompt if there are several.
Batch start_batch(const Exchange& exchange, std::string_view field, std::size_t prompts,
                  std::size_t choices, const std::function<Generation(std::size_t)>& start);

}  // namespace coild::daemon::http
