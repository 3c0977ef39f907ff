#pragma once

#include <cstddef>
#include <functional>

#include "pipe/device/memory.h"

namespace coild::tests {

/// While it lives, it counts the launches of kernels whose names start with `prefix`, and acts
/// just before one of them.
class Saboteur {
public:
    explicit Saboteur(std::size_t launch = SIZE_MAX, std::function<void()> act = {},
                      std::string prefix = "");
    Saboteur(const Saboteur&) = delete;
    Saboteur& operator=(const Saboteur&) = delete;
    ~Saboteur();

    void before_launch(const cl::Kernel& kernel);
    std::size_t launches() const { return launches_; }

private:
    std::size_t target_, launches_ = 0;
    std::function<void()> act_;
    std::string prefix_;
};

/// Waits for what is queued, and then flips a bit on the device.
void flip_bit(pipe::DeviceBytes place, std::size_t bit);

}  // namespace coild::tests
