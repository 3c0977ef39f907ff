#pragma once

#include "pipe/device/device.h"

namespace coild::pipe {

struct DeviceLimits {
    double bytes_per_second = 0;
    double flops = 0;               ///< Of f32 fused multiply-adds.
    double launch_seconds = 0;      ///< From one empty launch to the next, in a long row of them.
    double completion_seconds = 0;  ///< From enqueuing one until a waiting coroutine has woken.
};

/// The best of several runs of kernels that do nothing but read memory, or multiply, or nothing at
/// all.
DeviceLimits measure_limits(const Device& device);

}  // namespace coild::pipe
