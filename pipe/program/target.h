#pragma once

#include <string>
#include <string_view>

#include "model/io/json_file.h"
#include "pipe/device/device.h"
#include "pipe/program/program.h"

namespace coild::pipe {

/// Everything that a compiled program was made from and for. It is run only where all are the same.
struct Target {
    std::string platform;
    std::string device;
    std::string driver;
    std::string cpu_features;  ///< Empty unless the kernels run on the host's CPU.
    std::string source;        ///< A digest of the kernels' text.
    std::string options;       ///< The compiler's.

    bool operator==(const Target&) const = default;
};

Target make_target(const Device& device, const ProgramSource& source);

std::string target_json(const Target& target);

/// A member that is missing, or one that only a later coild knows, makes it equal to no real one.
Target read_target(model::JsonValue object);

/// Why a program made for `theirs` is no use here, as a clause. Empty if it is of use.
std::string target_mismatch(const Target& theirs, const Target& ours);

}  // namespace coild::pipe
