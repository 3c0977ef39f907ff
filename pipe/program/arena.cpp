#include "pipe/program/arena.h"

#include <spdlog/fmt/fmt.h>

#include "pipe/device/transfer.h"

namespace coild::pipe {
namespace {

std::size_t aligned_bytes(const Buffer& buffer) {
    constexpr std::size_t alignment = 256;
    return (buffer.bytes + alignment - 1) / alignment * alignment;
}

}  // namespace

void check_fit(const Device& device, const Plan& plan) {
    const std::size_t weights = plan.bytes(Role::weights), cache = plan.bytes(Role::cache);
    const std::size_t rest = plan.bytes() - weights - cache;
    if (plan.bytes() > device.memory_bytes()) {
        throw std::runtime_error(fmt::format(
            "The weights ({} MiB), the KV cache ({} MiB) and the activations ({} MiB) do not fit "
            "the {} MiB of {}. Lower --kv-memory, --context or --max-tasks, or choose smaller "
            "--weights.",
            weights >> 20, cache >> 20, rest >> 20, device.memory_bytes() >> 20, device.name()));
    }
    for (const Buffer& buffer : plan.buffers) {
        if (buffer.is_elsewhere) continue;
        // A checksum numbers a tensor's words in 32 bits.
        if (buffer.role == Role::weights && buffer.bytes >= std::uint64_t{16} << 30) {
            throw std::runtime_error(fmt::format(
                "{} takes {} MiB, and the limit for a tensor is 16 GiB. Choose smaller --weights.",
                buffer.name, buffer.bytes >> 20));
        }
        if (aligned_bytes(buffer) <= device.max_buffer_bytes()) continue;
        throw std::runtime_error(fmt::format(
            "{} takes {} MiB, but a buffer on {} holds {} MiB at most. Choose smaller --weights, "
            "a shorter --context or another device.",
            buffer.name, buffer.bytes >> 20, device.name(), device.max_buffer_bytes() >> 20));
    }
}

std::vector<Region> allocate_regions(const Device& device, const Plan& plan,
                                     std::span<const BufferId> buffers,
                                     std::size_t allocation_bytes) {
    std::vector<Region> regions;
    while (regions.size() < buffers.size()) {
        const Buffer& first = plan.buffers[buffers[regions.size()]];
        std::size_t end = regions.size() + 1, bytes = aligned_bytes(first);
        for (; end < buffers.size(); end++) {
            const std::size_t more = aligned_bytes(plan.buffers[buffers[end]]);
            if (bytes + more > allocation_bytes) break;
            bytes += more;
        }
        const auto memory = std::make_shared<const DeviceMemory>(
            device, bytes,
            first.role == Role::scratch ? DeviceMemory::Use::sparse : DeviceMemory::Use::dense);
        DeviceBytes rest(*memory);
        if (first.role == Role::activations) fill(rest, std::byte{});
        while (regions.size() < end) {
            const Buffer& buffer = plan.buffers[buffers[regions.size()]];
            regions.push_back({memory, rest.first(buffer.bytes)});
            rest = rest + aligned_bytes(buffer);
        }
    }
    return regions;
}

Arena::Arena(const Device& device, const Plan& plan, const PageBuffers& pages,
             std::size_t allocation_bytes)
    : places_(pages.begin(), pages.end()) {
    check_fit(device, plan);
    places_.resize(plan.buffers.size());
    for (const Role role : {Role::activations, Role::scratch, Role::cache, Role::adapters}) {
        std::vector<BufferId> members;
        for (BufferId id = 0; id < plan.buffers.size(); id++)
            if (plan.buffers[id].role == role && !plan.buffers[id].is_elsewhere)
                members.push_back(id);
        const std::vector<Region> regions =
            allocate_regions(device, plan, members, allocation_bytes);
        for (std::size_t i = 0; i < members.size(); i++) places_[members[i]] = regions[i].place;
        regions_.insert(regions_.end(), regions.begin(), regions.end());
    }
}

}  // namespace coild::pipe
