#pragma once

#include <string>

namespace coild::daemon::site {

/// openapi.json, with a schema for each request's body added from the fields that read it.
const std::string& openapi_document();

}  // namespace coild::daemon::site
