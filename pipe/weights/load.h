#pragma once

#include <cstddef>
#include <span>

#include "model/io/progress.h"
#include "pipe/async/worker_pool.h"
#include "pipe/weights/recipes.h"
#include "pipe/weights/weights.h"

namespace coild::pipe {

/// The threads that convert tensors, beside the one that loads.
struct Converters {
    Converters(WorkerPool& workers, bool in_background = false)  // Implicit, for the usual case.
        : lane(in_background ? workers.spare_time() : workers.lane()), threads(workers.threads()) {}

    Lane lane;
    std::size_t threads;
};

/// Puts a tensor on the device for each recipe, converting several at a time. On shared storage,
/// those that a file holds as they are stay where they are: the file is mapped, in ranges of up to
/// `allocation_bytes`.
Weights load_weights(const Device& device, const Converters& converters, const Plan& plan,
                     std::span<const Recipe> recipes, std::size_t allocation_bytes,
                     const model::Progress& progress);

/// Allocates a tensor for each recipe, and leaves its content and checksum to the caller.
Weights allocate_weights(const Device& device, const Plan& plan, std::span<const Recipe> recipes,
                         std::size_t allocation_bytes);

}  // namespace coild::pipe
