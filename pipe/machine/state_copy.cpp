#include "pipe/machine/state_copy.h"

#include <algorithm>

namespace coild::pipe {
namespace {

/// A part's pieces in one buffer, in the terms of OpenCL's rectangular copies.
struct Rectangle {
    const cl::CommandQueue& queue;
    const cl::Buffer& buffer;
    std::array<std::size_t, 3> origin, region;
    std::size_t pitch, host_offset;
};

void for_each_rectangle(const Machine& machine, StatePart part,
                        const std::function<void(const Rectangle&)>& action) {
    constexpr std::size_t shelf = kernels::shelf_blocks;
    std::size_t host_offset = 0;
    for (const StateBuffer& state : machine.plan.states) {
        if (state.kind != part.kind) continue;
        const Stage& stage = machine.stage_of(state.buffer);
        const DeviceBytes place = stage.arena.places()[state.buffer];
        const std::size_t shelf_start = part.id / shelf * shelf;
        const std::size_t pitch = std::min(state.count - shelf_start, shelf) * state.piece_bytes;
        const std::size_t offset =
            place.offset_bytes() +
            (shelf_start * state.pieces + part.id % shelf) * state.piece_bytes;
        action({stage.device.queue(),
                place.allocation()->buffer,
                {offset, 0, 0},
                {state.piece_bytes, state.pieces, 1},
                pitch,
                host_offset});
        host_offset += state.piece_bytes * state.pieces;
    }
}

}  // namespace

std::size_t part_bytes(const Plan& plan, StateKind kind) {
    std::size_t bytes = 0;
    for (const StateBuffer& state : plan.states)
        bytes += state.kind == kind ? state.piece_bytes * state.pieces : 0;
    return bytes;
}

void fetch_part(const Machine& machine, StatePart part, std::span<std::byte> to, Events& events) {
    for_each_rectangle(machine, part, [&](const Rectangle& at) {
        cl::Event event;
        at.queue.enqueueReadBufferRect(at.buffer, CL_FALSE, at.origin, {}, at.region, at.pitch, 0,
                                       0, 0, &to[at.host_offset], nullptr, &event);
        events.push_back(std::move(event));
    });
}

void send_part(const Machine& machine, StatePart part, std::span<const std::byte> from,
               Events& events) {
    for_each_rectangle(machine, part, [&](const Rectangle& at) {
        cl::Event event;
        at.queue.enqueueWriteBufferRect(at.buffer, CL_FALSE, at.origin, {}, at.region, at.pitch, 0,
                                        0, 0, &from[at.host_offset], nullptr, &event);
        events.push_back(std::move(event));
    });
}

}  // namespace coild::pipe
