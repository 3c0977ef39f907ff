#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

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
    Device(cl::Device device, std::optional<Storage> storage);

    const cl::Device& handle() const { return device_; }
    const cl::Context& context() const { return context_; }
    const cl::CommandQueue& queue() const { return queue_; }
    Storage storage() const { return storage_; }

    /// Blocks until all that is queued now has ended. clFinish() may also wait for what other
    /// threads enqueue meanwhile, and so never return while another model is busy.
    void wait_for_queue() const noexcept;

    bool is_cpu() const;
    std::string name() const { return device_.getInfo<CL_DEVICE_NAME>(); }
    std::uint32_t compute_units() const { return device_.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(); }
    /// On a CPU, this is capped by the control group's limit.
    std::uint64_t memory_bytes() const;
    /// The size of all buffers that now exist on the device, whichever model they belong to.
    std::uint64_t allocated_bytes() const { return allocated_bytes_; }
    std::uint64_t max_buffer_bytes() const {
        return device_.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
    }

    /// The device, its platform and their versions: what compiled code and its results depend on.
    std::string identity() const;

    /// Whether kernels can synchronise across work-groups with acquire and release.
    bool has_device_atomics() const;

    /// Whether it offers correctly rounded division and square roots.
    bool has_exact_division() const;

    /// All false unless kernels run in this process, through a compiler that takes inline assembly.
    HostFeatures host_features() const;

private:
    friend class DeviceMemory;  // It keeps allocated_bytes_.

    cl::Device device_;
    cl::Context context_;
    cl::CommandQueue queue_;
    Storage storage_;
    mutable std::atomic<std::uint64_t> allocated_bytes_ = 0;
};

}  // namespace coild::pipe
