#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "model/hub/settings.h"

namespace coild::model {

/// A failure that may pass: a broken connection, or a server that is busy.
class TransientError : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct HttpRequest {
    std::string url;
    std::uint64_t first_byte = 0;

    /// Given the body of a 200 or 206 reply, piece by piece. Without it the request is a HEAD.
    std::function<void(long status, std::string_view bytes)> receive;

    /// Called now and then once a request has taken a second. Both callbacks may throw.
    std::function<void()> waiting;
};

struct HttpResponse {
    long status = 0;
    std::map<std::string, std::string> headers;  ///< By lower-case name.
    std::string redirect;                        ///< An absolute URL, or empty.

    /// Empty if the reply has no such header.
    std::string header(const std::string& name) const;
};

/// Makes one request at a time and keeps connections open between them. It follows no redirect.
/// The token goes only with requests to the endpoint's own scheme, host and port.
class Http {
public:
    explicit Http(const HubSettings& settings);

    HttpResponse send(const HttpRequest& request);

    /// The endpoint as it may be shown, without any password.
    const std::string& hub() const { return hub_; }

private:
    const HubSettings& settings_;
    std::string hub_;
    std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace coild::model
