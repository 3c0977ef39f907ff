#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pipe/device/device.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"

namespace coild::pipe {

/// The text that is compiled for a plan. It holds only the variants that the plan names.
struct ProgramSource {
    ProgramSource(const Plan& plan, const Layout& layout);

    std::string text;
    std::string options;  ///< The compiler's.
};

/// Throws std::runtime_error with the compiler's log.
cl::Program build_program(const Device& device, const ProgramSource& source);

/// Whether every kernel can run with the layout's lanes. One that needs many registers may have a
/// lower limit than its device.
bool fits_work_groups(const Device& device, const cl::Program& program, const Plan& plan,
                      const Layout& layout);

/// What the driver has made of a program so far: after a warm-up, the machine code of every launch.
/// It may be empty.
std::string program_binary(const cl::Program& program);

/// The way back from program_binary(). If the driver refuses the binary, it logs a warning.
std::optional<cl::Program> load_program(const Device& device, const ProgramSource& source,
                                        std::string_view binary);

}  // namespace coild::pipe
