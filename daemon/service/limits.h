#pragma once

#include <chrono>
#include <cstdint>

#include "daemon/schema/field.h"

namespace coild::daemon {

/// What clients may ask of the daemon, whatever their protocol.
struct Limits {
    std::uint32_t max_connections = 2048;
    std::uint32_t max_in_flight = 2048;
    std::uint32_t max_queue = 4096;
    std::uint64_t max_line_bytes = 8 << 20;
    std::uint32_t max_json_depth = 32;
    std::uint64_t max_unsent_bytes = 1 << 20;
    std::uint64_t max_waiting_bytes = 128 << 20;
    std::chrono::milliseconds request_timeout{0};
    std::chrono::milliseconds drain_timeout{30'000};
    std::chrono::milliseconds stall_timeout{600'000};
    std::chrono::milliseconds key_timeout{10'000};
    std::uint64_t http_max_header_bytes = 32 << 10;
    std::chrono::milliseconds http_header_timeout{10'000};
    std::chrono::milliseconds http_body_timeout{60'000};
    std::chrono::milliseconds http_idle_timeout{120'000};
    std::chrono::milliseconds http_ping{15'000};
    std::uint64_t http_store_bytes = 64 << 20;
};

Fields fields_of(Limits& limits);

}  // namespace coild::daemon
