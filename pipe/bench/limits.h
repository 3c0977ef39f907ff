#pragma once

#include "pipe/machine/machine.h"

namespace coild::pipe {

struct DeviceLimits {
    double bytes_per_second = 0;
    double flops = 0;  ///< Of f32 fused multiply-adds.
};

/// The best of several runs of kernels that do nothing but read memory, or multiply.
DeviceLimits measure_limits(const Machine& machine);

}  // namespace coild::pipe
