#pragma once

#include <cstddef>
#include <functional>

#include "pipe/device/memory.h"

namespace coild::tests {

/// While it lives, it counts this process's kernel launches and acts just before one of them.
class Saboteur {
public:
    explicit Saboteur(std::size_t launch = SIZE_MAX, std::function<void()> act = {});
    Saboteur(const Saboteur&) = delete;
    Saboteur& operator=(const Saboteur&) = delete;
    ~Saboteur();

    void before_launch();
    std::size_t launches() const { return launches_; }

private:
    std::size_t target_, launches_ = 0;
    std::function<void()> act_;
};

/// Waits for what is queued, and then flips a bit on the device.
void flip_bit(pipe::DeviceBytes place, std::size_t bit);

}  // namespace coild::tests
