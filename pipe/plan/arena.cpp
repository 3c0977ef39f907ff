#include "pipe/plan/arena.h"

#include <spdlog/fmt/fmt.h>

#include "pipe/device/transfer.h"

namespace coild::pipe {
namespace {

std::size_t aligned_bytes(const Buffer& buffer) {
    constexpr std::size_t alignment = 256;
    return (buffer.bytes + alignment - 1) / alignment * alignment;
}

void check_fit(const Device& device, const Plan& plan) {
    const std::size_t weights = plan.bytes(Role::weights), cache = plan.bytes(Role::cache);
    const std::size_t rest = plan.bytes(Role::activations) + plan.bytes(Role::scratch);
    if (weights + cache + rest > device.memory_bytes()) {
        throw std::runtime_error(fmt::format(
            "The weights ({} MiB), the KV cache ({} MiB) and the activations ({} MiB) do not fit "
            "the {} MiB of {}. Lower --kv-memory or choose smaller --weights.",
            weights >> 20, cache >> 20, rest >> 20, device.memory_bytes() >> 20, device.name()));
    }
    for (const Buffer& buffer : plan.buffers) {
        if (aligned_bytes(buffer) <= device.max_buffer_bytes()) continue;
        throw std::runtime_error(fmt::format(
            "{} takes {} MiB, but a buffer on {} holds {} MiB at most. Choose smaller --weights "
            "or another device.",
            buffer.name, buffer.bytes >> 20, device.name(), device.max_buffer_bytes() >> 20));
    }
}

}  // namespace

Arena::Arena(const Device& device, const Plan& plan, const PageBuffers& pages,
             std::size_t allocation_bytes)
    : places_(pages.begin(), pages.end()) {
    check_fit(device, plan);
    places_.resize(plan.buffers.size());
    for (const Role role : {Role::weights, Role::activations, Role::scratch, Role::cache}) {
        std::vector<BufferId> members;
        std::size_t bytes = 0;
        const auto allocate = [&] {
            const bool dense = role != Role::scratch;
            DeviceBytes rest(allocations_.emplace_back(
                device, bytes, dense ? DeviceMemory::Use::dense : DeviceMemory::Use::sparse));
            if (role == Role::activations) fill(rest, std::byte{});
            for (const BufferId id : members) {
                places_[id] = rest.first(plan.buffers[id].bytes);
                rest = rest + aligned_bytes(plan.buffers[id]);
            }
            members.clear();
            bytes = 0;
        };
        for (BufferId id = 0; id < plan.buffers.size(); id++) {
            if (plan.buffers[id].role != role) continue;
            if (bytes != 0 && bytes + aligned_bytes(plan.buffers[id]) > allocation_bytes)
                allocate();
            members.push_back(id);
            bytes += aligned_bytes(plan.buffers[id]);
        }
        allocate();
    }
}

}  // namespace coild::pipe
