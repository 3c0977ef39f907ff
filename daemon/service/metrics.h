#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/schema/error.h"

namespace coild::daemon {

class ModelRegistry;

/// What a scrape reports about the daemon itself.
struct DaemonGauges {
    std::chrono::duration<double> uptime;
    bool draining;
    std::size_t connections;
    std::uint32_t max_queue;
};

/// The metrics for Prometheus. No label's value comes from a client, so the number of series is
/// bounded.
class Metrics {
public:
    using Seconds = std::chrono::duration<double>;

    Metrics();
    ~Metrics();

    void add_request(std::string_view protocol, std::string_view op, Seconds time);
    void add_error(ErrorCode code);
    void add_first_token(Seconds wait);
    void add_token_gap(Seconds gap);

    /// The recorded series and the present state, in the text format 0.0.4.
    std::string text(const DaemonGauges& daemon, const ModelRegistry& models) const;

private:
    struct Series;
    std::unique_ptr<Series> series_;
};

}  // namespace coild::daemon
