#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cl {
class Device;
}

namespace coild::pipe {

struct DeviceInfo {
    std::string platform, name, type, driver;
    std::uint32_t compute_units = 0;
    std::uint64_t memory_bytes = 0;
    bool is_default = false;
};

/// Throws std::runtime_error, saying what to install, when there is no device.
std::vector<DeviceInfo> list_devices();

inline constexpr std::size_t max_devices = 16;

/// `wanted` is an index into list_devices(), a type, part of a name, or empty for the default: the
/// GPU with the most memory of its own, else the first device. In a list of those with commas, each
/// item takes a device that no earlier one has, if it can. A CPU driver starts `threads` workers (0
/// for as many as the process may use), if this is the process's first use of OpenCL.
std::vector<cl::Device> find_devices(const std::string& wanted, std::uint32_t threads);

}  // namespace coild::pipe
