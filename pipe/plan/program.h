#pragma once

#include <string>

#include "pipe/device/device.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

/// Compiles the kernels for a layout. Throws std::runtime_error with the compiler's log.
cl::Program build_program(const Device& device, const Layout& layout);

/// The source and those compiler options that can change the bits of a result.
std::string program_identity(const Layout& layout);

}  // namespace coild::pipe
