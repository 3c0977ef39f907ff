#pragma once

namespace coild::pipe {

struct Machine;

/// Launches every kernel that serving can, with no rows, so that no request waits for the driver to
/// make machine code. No cycle may be queued.
void warm_up(Machine& machine);

}  // namespace coild::pipe
