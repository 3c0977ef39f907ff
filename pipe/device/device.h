#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipe/device/gpu_features.h"
#include "pipe/device/opencl.h"

namespace coild::pipe {

/// How bytes get between host and device.
enum class Storage {
    shared,    ///< Both see the same memory, so nothing is copied.
    private_,  ///< Only the device sees it, and transfers go through pinned memory.
    managed,   ///< The host has a mirror, and modified ranges are copied.
};

std::string_view storage_name(Storage storage);

/// Returns nothing for an empty name, and throws std::invalid_argument for an unknown one.
std::optional<Storage> parse_storage(std::string_view name);

/// Shared if the device uses the host's memory, and otherwise private.
Storage default_storage(const cl::Device& device);

/// What kernels can use by way of inline assembly.
struct HostFeatures {
    bool system_calls = false;  ///< Those of Linux on x86-64.
    bool vnni = false;          ///< AVX-512's byte dot product.
    bool amx = false;           ///< Intel's matrix unit, if Linux lets this process use it.
};

/// An open device, with the one in-order queue that all work goes through.
class Device {
public:
    Device(cl::Device device, std::optional<Storage> storage, bool profiling = false);

    const cl::Device& handle() const { return device_; }
    const cl::Context& context() const { return context_; }
    const cl::CommandQueue& queue() const { return queue_; }
    Storage storage() const { return storage_; }
    bool is_profiling() const { return profiling_; }

    /// The storage for memory that the host touches while kernels run. Only a CPU promises that the
    /// two then see each other's writes.
    Storage live_storage() const {
        return storage_ == Storage::shared && !is_cpu() ? Storage::private_ : storage_;
    }

    /// Blocks until all that is queued now has ended. clFinish() may also wait for what other
    /// threads enqueue meanwhile, and so never return while another model is busy.
    void wait_for_queue() const noexcept;

    bool is_cpu() const;
    bool is_pocl_cpu() const;
    std::string name() const { return device_.getInfo<CL_DEVICE_NAME>(); }
    std::uint32_t compute_units() const { return device_.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(); }
    /// What may be allocated. A CPU's is capped by the control group's limit, and a GPU's leaves
    /// headroom for the driver and a display.
    std::uint64_t memory_bytes() const;
    /// The size of all buffers that now exist on the device, whichever model they belong to.
    std::uint64_t allocated_bytes() const { return allocated_bytes_; }
    std::uint64_t max_buffer_bytes() const {
        return device_.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
    }

    /// The device, its platform and their versions: what compiled code depends on.
    std::string identity() const;

    /// Whether kernels can synchronise across work-groups with acquire and release.
    bool has_device_atomics() const;

    /// Whether it offers correctly rounded division and square roots.
    bool has_exact_division() const;

    /// Whether its arithmetic keeps numbers below 2^-126. If not, its bits may differ from others'.
    bool has_denormals() const;

    /// The most lanes that a work-group of the GPU kernels can have; below 32 they cannot run.
    std::uint32_t max_lanes() const;

    /// Those that have passed their check on this device. The first call compiles and runs it.
    const GpuFeatures& gpu_features() const;

    /// All false unless kernels run in this process, through a compiler that takes inline assembly.
    HostFeatures host_features() const;

private:
    friend class DeviceMemory;  // It keeps allocated_bytes_.

    cl::Device device_;
    cl::Context context_;
    cl::CommandQueue queue_;
    Storage storage_;
    bool profiling_;
    mutable std::atomic<std::uint64_t> allocated_bytes_ = 0;
    mutable std::once_flag features_checked_;
    mutable GpuFeatures gpu_features_;
};

/// The devices that one model runs on, in the order of its layers.
struct Devices {
    Devices(const Device& only) : all{&only} {}  // Implicit, for the usual case.
    explicit Devices(std::vector<const Device*> several) : all(std::move(several)) {}

    const Device& last() const { return *all.back(); }
    std::uint64_t memory_bytes() const;      ///< Of all together.
    std::uint64_t max_buffer_bytes() const;  ///< What each of them allows.

    std::vector<const Device*> all;
};

}  // namespace coild::pipe
