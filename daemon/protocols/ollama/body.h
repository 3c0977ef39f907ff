// What the bodies of Ollama's requests and responses share.
#pragma once

#include <chrono>

#include "daemon/protocols/http/body.h"

namespace coild::daemon::ollama {

using http::Exchange;

/// Ollama's clients may add ":latest" to a name. This removes it, and returns the name to reply
/// with.
std::string resolve_name(ModelRequest& request, const Exchange& exchange);

std::string error_json(const RequestError& error);

/// As in RFC 3339.
std::string time_text(std::chrono::system_clock::time_point time);

inline std::int64_t nanoseconds(Milliseconds time) {
    return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

}  // namespace coild::daemon::ollama
