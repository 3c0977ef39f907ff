// Copies one part of a prefix's state between the device and the host, through the cycles' queue.
// On the host it is the pieces of each of the plan's buffers of that kind, one after another.
#pragma once

#include <span>

#include "pipe/machine/machine.h"

namespace coild::pipe {

std::size_t part_bytes(const Plan& plan, StateKind kind);

/// These only enqueue, so the host's bytes must be left alone until the events are complete.
void fetch_part(const Machine& machine, StatePart part, std::span<std::byte> to, Events& events);
void send_part(const Machine& machine, StatePart part, std::span<const std::byte> from,
               Events& events);

}  // namespace coild::pipe
