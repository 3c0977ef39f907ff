#include "daemon/service/failure.h"

#include <spdlog/spdlog.h>

#include <new>

namespace coild::daemon {

RequestError out_of_memory() {
    return {errors::overloaded, "The daemon is out of memory. Try again later, or ask for less."};
}

RequestError failure_of(const std::exception& error) {
    if (const auto* expected = dynamic_cast<const RequestError*>(&error)) return *expected;
    if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return out_of_memory();
    spdlog::error("A request failed unexpectedly: {}", error.what());
    return {errors::internal, "The daemon failed; see its log."};
}

}  // namespace coild::daemon
