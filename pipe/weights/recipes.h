#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/io/file.h"
#include "pipe/plan/plan.h"
#include "pipe/weights/weights.h"

namespace coild::pipe {

/// A place in a file that holds a buffer byte for byte.
struct StoredBuffer {
    std::shared_ptr<const model::File> file;
    std::uint64_t offset = 0;
    std::optional<Checksum> checksum;  ///< If it is known already.
};

/// How one of a plan's buffers of weights is made.
struct Recipe {
    BufferId buffer = 0;
    const model::Format* format = nullptr;
    std::vector<std::string> sources;  ///< Every tensor that it depends on.
    ReadTensor read;                   ///< It refers to nothing that it does not own.
    std::optional<StoredBuffer> stored;
};

/// One for each buffer of weights, in the plan's order.
std::vector<Recipe> make_recipes(const model::Checkpoint& checkpoint, const Plan& plan);

/// The factors that the plan's output head is balanced by; none if it is not.
std::vector<float> balance_factors(const model::Checkpoint& checkpoint, const Plan& plan);

}  // namespace coild::pipe
