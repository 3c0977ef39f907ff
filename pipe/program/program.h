#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pipe/device/device.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

std::string_view program_source(const Layout& layout);
std::string program_options(const Layout& layout);

/// The source and those compiler options that can change the bits of a result.
std::string program_identity(const Layout& layout);

/// Compiles the kernels for a layout. Throws std::runtime_error with the compiler's log.
cl::Program build_program(const Device& device, const Layout& layout);

/// What the driver has made of a program so far: after a warm-up, the machine code of every launch.
/// It may be empty.
std::string program_binary(const cl::Program& program);

/// The way back from program_binary(). If the driver refuses the binary, it logs a warning.
std::optional<cl::Program> load_program(const Device& device, const Layout& layout,
                                        std::string_view binary);

}  // namespace coild::pipe
