#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/schema/error.h"

namespace coild::daemon {

class ModelCatalog;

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

    explicit Metrics(const ModelCatalog& models);
    ~Metrics();

    /// `model` is a name from the catalog, or empty.
    void add_request(std::string_view model, std::string_view protocol, std::string_view op,
                     Seconds time);
    void add_error(ErrorCode code);
    void add_first_token(std::string_view model, Seconds wait);
    void add_token_gap(std::string_view model, Seconds gap);

    /// The recorded series and the present state, in the text format 0.0.4.
    std::string text(const DaemonGauges& daemon) const;

private:
    struct Series;

    std::map<std::string, std::string> labels_for(std::string_view model) const;

    const ModelCatalog& models_;
    std::unique_ptr<Series> series_;
};

}  // namespace coild::daemon
