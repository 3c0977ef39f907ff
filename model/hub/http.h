#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "model/hub/settings.h"

namespace coild::model {

/// A failure that is worth a retry, such as a broken connection or a busy server.
struct TransientError : std::runtime_error {
    explicit TransientError(const std::string& message, std::chrono::seconds delay = {})
        : std::runtime_error(message), retry_after(delay) {}

    std::chrono::seconds retry_after;  ///< How long the server asked us to wait, if it did.
};

/// Percent-encodes one segment of a URL's path.
std::string url_segment(std::string_view text);

struct HttpRequest {
    std::string url;
    std::uint64_t first_byte = 0;

    /// Receives the body of a 200 or 206 response in pieces. If it is empty, the method is HEAD.
    std::function<void(long status, std::string_view bytes)> receive;

    /// Called periodically after the first second of a request. Both callbacks may throw.
    std::function<void()> waiting;
};

struct HttpResponse {
    long status = 0;
    std::string redirect;  ///< An absolute URL, or empty.
    std::chrono::seconds retry_after{};
};

/// Makes one request at a time and keeps connections open between them. It follows no redirect.
/// The token goes only with requests to the endpoint's own scheme, host and port.
class Http {
public:
    explicit Http(const HubSettings& settings);

    HttpResponse send(const HttpRequest& request);

    /// Returns a header of the last response, or an empty string if it had none of that name.
    std::string header(const char* name) const;

    /// The endpoint's scheme, host and port. It has no password, so it may appear in messages.
    const std::string& hub() const { return hub_; }

private:
    const HubSettings& settings_;
    std::string hub_;
    std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace coild::model
