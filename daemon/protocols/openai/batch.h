#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "daemon/protocols/http/exchange.h"
#include "daemon/schema/json_writer.h"

namespace coild::daemon::http {

/// A generation for each of a request's prompts.
using Batch = std::vector<std::unique_ptr<Generation>>;

/// Calls `start` with each of `prompts`, which `field` lists and each of which makes `choices`
/// tasks. Throws RequestError, and then names the prompt if there are several.
Batch start_batch(const Exchange& exchange, std::string_view field, std::vector<Phrase> prompts,
                  std::size_t choices, const std::function<Generation(Phrase)>& start);

/// Adds the members that say what computed the batch.
void write_source(JsonWriter& json, const Service& service, const Batch& batch);

}  // namespace coild::daemon::http
