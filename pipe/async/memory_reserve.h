// Running out of memory should fail one request, but most allocations cannot be undone: they happen
// in the event loop, in the scheduler or while an error is reported. So the process holds a reserve
// that such allocations fall back on, and takes no new work until the reserve is whole again.
#pragma once

namespace coild::pipe {

/// Sets 128 MiB of address space aside, which is never touched, and installs a new-handler that
/// gives it up piece by piece. The last half is only for the calling thread. Throws as
/// require_memory() does.
void hold_memory_reserve();

/// Refills the reserve. Throws std::bad_alloc if that fails, or if it leaves no room for the OpenCL
/// driver, whose allocations pass no handler. Does nothing unless a reserve is held.
void require_memory();

}  // namespace coild::pipe
