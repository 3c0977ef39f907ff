#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "pipe/disk/mapping.h"
#include "pipe/program/arena.h"
#include "pipe/weights/checksum.h"

namespace coild::pipe {

/// Writes a tensor's bytes, in the device's layout, from the file that it came from. Any thread may
/// call it. Throws std::runtime_error if the file cannot be read.
using ReadTensor = std::function<void(std::span<std::byte>)>;

struct Tensor {
    std::shared_ptr<const DeviceMemory> memory;
    DeviceBytes place;
    Checksum checksum = 0;
    ReadTensor read;
    bool is_copy = false;  ///< Of one on another device. It is no part of the hash.
    std::shared_ptr<const Mapping> mapping;  ///< Set if the device uses a file in place.
};

/// One version of a plan's weights. Versions share the tensors in which they do not differ.
struct Weights {
    std::map<BufferId, Tensor> tensors;

    /// A hash of the content, as a number and as 16 hexadecimal digits.
    std::uint64_t hash() const;
    std::string version() const;

    /// The arena's places with these tensors among them.
    BufferPlaces places(const Arena& arena) const;
};

}  // namespace coild::pipe
