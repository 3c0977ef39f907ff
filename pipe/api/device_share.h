#pragma once

#include <cstdint>

namespace coild::pipe {

class Device;

/// What a model takes of one device's memory.
struct DeviceShare {
    const Device* device = nullptr;
    std::uint64_t bytes = 0;
};

}  // namespace coild::pipe
