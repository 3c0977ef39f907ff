#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace coild::daemon {

/// What kind of failure a request met. docs/protocol.md says what each means for a client.
struct ErrorCode {
    std::string_view name;
    bool operator==(const ErrorCode&) const = default;
};

// Each line here yields a constant in `errors` and an entry of `error_codes`.
#define COILD_ERROR_CODES(CODE) \
    CODE(invalid_json)          \
    CODE(invalid_request)       \
    CODE(unknown_op)            \
    CODE(unknown_field)         \
    CODE(duplicate_id)          \
    CODE(unauthorized)          \
    CODE(forbidden)             \
    CODE(not_found)             \
    CODE(method_not_allowed)    \
    CODE(request_timeout)       \
    CODE(headers_too_large)     \
    CODE(bad_update)            \
    CODE(load_failed)           \
    CODE(context_exceeded)      \
    CODE(too_large)             \
    CODE(too_many_requests)     \
    CODE(too_many_connections)  \
    CODE(overloaded)            \
    CODE(deadline_exceeded)     \
    CODE(cancelled)             \
    CODE(no_token)              \
    CODE(non_finite)            \
    CODE(device_fault)          \
    CODE(loading)               \
    CODE(shutting_down)         \
    CODE(internal)

namespace errors {
#define COILD_CONSTANT(name) inline constexpr ErrorCode name{#name};
COILD_ERROR_CODES(COILD_CONSTANT)
#undef COILD_CONSTANT
}  // namespace errors

#define COILD_ENTRY(name) errors::name,
inline constexpr std::array error_codes{COILD_ERROR_CODES(COILD_ENTRY)};
#undef COILD_ENTRY
#undef COILD_ERROR_CODES

/// Ends one request and nothing else. The message is for the client.
class RequestError : public std::runtime_error {
public:
    RequestError(ErrorCode error_code, const std::string& message, std::string field_name = "")
        : std::runtime_error(message), code(error_code), field(std::move(field_name)) {}

    ErrorCode code;
    std::string field;  ///< The option at fault, if there is one.
};

inline RequestError shutting_down() {
    return {errors::shutting_down, "The daemon is stopping. Try again later."};
}

}  // namespace coild::daemon
