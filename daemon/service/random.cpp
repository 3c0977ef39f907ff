#include "daemon/service/random.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace coild::daemon {
namespace {

std::uint64_t random_bits() {
    std::uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0)
        throw std::system_error(errno, std::system_category(), "getentropy");
    return bits;
}

}  // namespace

std::int64_t random_seed() {
    return static_cast<std::int64_t>(random_bits() >> 11);
}

std::string random_id(std::string_view prefix, char separator) {
    return fmt::format("{}{}{:016x}{:016x}", prefix, separator, random_bits(), random_bits());
}

}  // namespace coild::daemon
