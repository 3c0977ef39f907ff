#include "pipe/device/device.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <stdexcept>

#include "pipe/device/quota.h"

namespace coild::pipe {

std::string_view storage_name(Storage storage) {
    if (storage == Storage::shared) return "shared";
    return storage == Storage::managed ? "managed" : "private";
}

std::optional<Storage> parse_storage(std::string_view name) {
    if (name.empty()) return std::nullopt;
    for (const Storage storage : {Storage::shared, Storage::private_, Storage::managed})
        if (name == storage_name(storage)) return storage;
    throw std::invalid_argument("--storage is \"" + std::string(name) +
                                "\"; choose shared, private or managed.");
}

Storage default_storage(const cl::Device& device) {
    return device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_TRUE ? Storage::shared
                                                                      : Storage::private_;
}

Device::Device(cl::Device device, std::optional<Storage> storage)
    : device_(std::move(device)),
      context_(device_),
      queue_(context_, device_, CL_QUEUE_PROFILING_ENABLE),
      storage_(storage.value_or(default_storage(device_))) {}

std::uint64_t Device::memory_bytes() const {
    return std::min<std::uint64_t>(device_.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(),
                                   is_cpu() ? memory_quota("/") : UINT64_MAX);
}

void Device::wait_for_queue() const noexcept {
    cl::Event marker;
    if (clEnqueueMarkerWithWaitList(queue_(), 0, nullptr, &marker()) == CL_SUCCESS)
        clWaitForEvents(1, &marker());
}

bool Device::is_cpu() const {
    return (device_.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
}

std::string Device::identity() const {
    const cl::Platform platform(device_.getInfo<CL_DEVICE_PLATFORM>());
    return platform.getInfo<CL_PLATFORM_VERSION>() + "\n" + name() + "\n" +
           device_.getInfo<CL_DEVICE_VERSION>() + "\n" + device_.getInfo<CL_DRIVER_VERSION>();
}

bool Device::has_device_atomics() const {
    // This is OpenCL 3.0's CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES, which older devices refuse.
    constexpr cl_device_info query = 0x1063;
    constexpr cl_bitfield acquire_release = 1 << 1, device_scope = 1 << 5;
    cl_bitfield has = 0;
    return clGetDeviceInfo(device_(), query, sizeof has, &has, nullptr) == CL_SUCCESS &&
           (has & acquire_release) != 0 && (has & device_scope) != 0;
}

bool Device::has_exact_division() const {
    return (device_.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) !=
           0;
}

HostFeatures Device::host_features() const {
#ifdef __x86_64__
    const cl::Platform platform(device_.getInfo<CL_DEVICE_PLATFORM>());
    if (!is_cpu() || platform.getInfo<CL_PLATFORM_NAME>() != "Portable Computing Language")
        return {};
    // Linux grants the tiles' state only if the CPU has it. Every such CPU has their byte products.
    constexpr int request_permission = 0x1023, tile_data = 18;
    return {.system_calls = true,
            .vnni = __builtin_cpu_supports("avx512vnni") != 0,
            .amx = syscall(SYS_arch_prctl, request_permission, tile_data) == 0};
#else
    return {};
#endif
}

}  // namespace coild::pipe
