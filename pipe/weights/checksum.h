#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/abi/steps.h"

namespace coild::pipe {

/// The two sums of a kernels::Checksum as one number. It finds damage; it is no defence against
/// forgery.
using Checksum = std::uint64_t;

/// What the audit kernels make of the same bytes, which must be whole words.
Checksum checksum_of(std::span<const std::byte> bytes);

/// The checksum of all the parts of a buffer together.
kernels::Checksum add_parts(std::span<const kernels::Checksum> parts);

inline Checksum number_of(const kernels::Checksum& sums) {
    return Checksum{sums.high} << 32 | sums.low;
}

}  // namespace coild::pipe
