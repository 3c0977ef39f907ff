#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "model/loader/model.h"
#include "model/update/tensor_set.h"
#include "pipe/exec/pipeline.h"

namespace coild::pipe {

struct UpdateResult {
    std::string previous_version, weights_version;
    std::uint32_t changed_tensors = 0;  ///< Counts the tensors as the device holds them.
    std::uint64_t sent_bytes = 0;
};

/// Gives a running pipeline new weights. Calls come from the pipeline's thread, and take effect in
/// the order in which they were made.
class Updater {
public:
    Updater(const model::Model& model, const Machine& machine, Pipeline& pipeline);

    /// Reads, checks and converts in the background, then switches between two cycles. If it throws
    /// std::runtime_error, nothing has changed.
    UpdateResult update(const std::filesystem::path& path, const Yield& yield);

    /// Goes back to the weights of the start, which stay on the device for that.
    UpdateResult revert(const Yield& yield);

private:
    UpdateResult switch_after(const std::function<void(UpdateResult&)>& change, const Yield& yield);
    Weights prepare(const model::TensorSet& tensors, UpdateResult& result);

    const model::Model& model_;
    const Machine& machine_;
    Pipeline& pipeline_;

    // Only the pool's background lane uses these. It runs one job at a time, so each change
    // starts from the outcome of the one before.
    model::TensorSet tensors_;
    std::shared_ptr<const Weights> latest_;
};

}  // namespace coild::pipe
