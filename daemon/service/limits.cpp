#include "daemon/service/limits.h"

#include "daemon/schema/types.h"

namespace coild::daemon {

Fields fields_of(Limits& limits) {
    using namespace types;
    // Each connection has two coroutine stacks and each request has one, and a stack takes two of
    // the 65,530 memory maps that Linux allows a process by default. The upper bounds keep within
    // that.
    return {
        field("max_connections", limits.max_connections, integer(1, 8192),
              "Connections open at once"),
        field("max_in_flight", limits.max_in_flight, integer(1),
              "Requests in flight on one connection; each choice counts as one"),
        field("max_queue", limits.max_queue, integer(0, 8192),
              "Tasks that may wait, on top of those that run"),
        field("max_line_bytes", limits.max_line_bytes, size(1024), "The length of one request"),
        field("max_json_depth", limits.max_json_depth, integer(3, 128),
              "Levels of nesting in one request"),
        field("max_unsent_bytes", limits.max_unsent_bytes, size(1024),
              "Replies held for a connection before it is paused"),
        field("max_waiting_bytes", limits.max_waiting_bytes, size(1024),
              "Prompts and constraints of one user or address that wait to be prepared"),
        field("request_timeout_ms", limits.request_timeout, integer(0),
              "The longest that a request may take; 0 is no limit"),
        field("drain_timeout_ms", limits.drain_timeout, integer(0),
              "How long a stop waits for running requests"),
        field("stall_timeout_ms", limits.stall_timeout, integer(0),
              "How long a socket client may stay paused for not reading; 0 is no limit"),
        field("key_timeout_ms", limits.key_timeout, integer(1),
              "How long a TCP client may take to show a valid API key"),
        field("http_max_header_bytes", limits.http_max_header_bytes, integer(1024, 1 << 20),
              "The size of an HTTP request's first line and headers"),
        field("http_header_timeout_ms", limits.http_header_timeout, integer(1),
              "How long an HTTP request's headers may take to arrive"),
        field("http_body_timeout_ms", limits.http_body_timeout, integer(1),
              "How long an HTTP request's body may take to arrive"),
        field("http_idle_timeout_ms", limits.http_idle_timeout, integer(1),
              "How long an HTTP connection may wait between requests"),
        field("http_ping_ms", limits.http_ping, integer(1),
              "How long an HTTP stream may be silent before it gets a comment line"),
        field("http_store_bytes", limits.http_store_bytes, size(0),
              "Memory for the responses that the Responses API keeps"),
    };
}

}  // namespace coild::daemon
