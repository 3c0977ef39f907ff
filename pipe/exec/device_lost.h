#pragma once

#include <stdexcept>

namespace coild::pipe {

/// The device hangs or keeps failing. It may still write to host memory, so the process must exit
/// without destroying the machine.
class DeviceLost : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

}  // namespace coild::pipe
