#pragma once

#include <cstdint>
#include <string_view>

#include "daemon/schema/field.h"

namespace coild::daemon {

/// Parses a request's text, which must be an object. Throws RequestError.
Json parse_request(std::string_view text, std::uint32_t max_depth);

/// Like read_fields(), but throws RequestError.
void read_request(const Fields& fields, const Json& object,
                  UnknownFields unknown = UnknownFields::refuse);

}  // namespace coild::daemon
