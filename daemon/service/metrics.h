#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/schema/error.h"

namespace coild::daemon {

class Service;

/// What Prometheus is told. Every label's value is one of the daemon's own words, never a client's.
class Metrics {
public:
    using Seconds = std::chrono::duration<double>;

    Metrics();
    ~Metrics();

    void add_request(std::string_view protocol, std::string_view op, Seconds time);
    void add_error(ErrorCode code);
    void add_first_token(Seconds wait);
    void add_token_gap(Seconds gap);

    /// The above and the service's present state, in the text format 0.0.4.
    std::string text(const Service& service) const;

private:
    struct Series;
    std::unique_ptr<Series> series_;
};

}  // namespace coild::daemon
