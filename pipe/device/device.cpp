#include "pipe/device/device.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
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

Device::Device(cl::Device device, std::optional<Storage> storage, bool profiling)
    : device_(std::move(device)),
      context_(device_),
      queue_(context_, device_, profiling ? CL_QUEUE_PROFILING_ENABLE : 0),
      storage_(storage.value_or(default_storage(device_))),
      profiling_(profiling) {}

std::uint64_t Device::memory_bytes() const {
    const std::uint64_t all = device_.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>();
    if (is_cpu()) return std::min(all, memory_quota("/"));
    return all - std::min<std::uint64_t>(all / 8, 1 << 30);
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

bool Device::has_denormals() const {
    return (device_.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & CL_FP_DENORM) != 0;
}

std::uint32_t Device::max_lanes() const {
    // With 256 lanes, `matmul` needs 45 KiB of local memory. OpenCL promises only 32.
    const std::size_t fit = device_.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>() >= 46 << 10 ? 256 : 128;
    return static_cast<std::uint32_t>(
        std::bit_floor(std::min(device_.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(), fit)));
}

const GpuFeatures& Device::gpu_features() const {
    std::call_once(features_checked_,
                   [&] { gpu_features_ = check_gpu_features(queue_, max_lanes()); });
    return gpu_features_;
}

bool Device::is_pocl_cpu() const {
    const cl::Platform platform(device_.getInfo<CL_DEVICE_PLATFORM>());
    return is_cpu() && platform.getInfo<CL_PLATFORM_NAME>() == "Portable Computing Language";
}

HostFeatures Device::host_features() const {
#ifdef __x86_64__
    if (!is_pocl_cpu()) return {};
    // Linux permits AMX's tile registers only on a CPU that has them, and all those have AMX-INT8.
    constexpr int request_permission = 0x1023, tile_data = 18;
    return {.system_calls = true,
            .vnni = __builtin_cpu_supports("avx512vnni") != 0,
            .amx = syscall(SYS_arch_prctl, request_permission, tile_data) == 0};
#else
    return {};
#endif
}

std::uint64_t Devices::memory_bytes() const {
    std::map<cl_device_id, std::uint64_t> each;  // A device may be named twice.
    for (const Device* device : all) each[device->handle()()] = device->memory_bytes();
    std::uint64_t total = 0;
    for (const auto& [id, bytes] : each) total += bytes;
    return total;
}

std::uint64_t Devices::max_buffer_bytes() const {
    return std::ranges::min(all, {}, &Device::max_buffer_bytes)->max_buffer_bytes();
}

}  // namespace coild::pipe
