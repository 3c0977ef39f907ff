#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "model/loader/model.h"
#include "model/update/revision.h"
#include "pipe/exec/pipeline.h"

namespace coild::pipe {

class DeviceMemory;

struct UpdateResult {
    std::string previous_version, weights_version;
    std::uint32_t changed_tensors = 0;  ///< Of the device's.
    std::uint64_t sent_bytes = 0;
};

/// Gives a running pipeline new weights. Calls take turns; they come from the pipeline's thread.
class Updater {
public:
    Updater(const model::Model& model, Engine& engine, Pipeline& pipeline,
            const Executor& executor);

    /// Reads, checks and converts on another thread, then switches between two cycles. If it throws
    /// std::runtime_error, nothing has changed.
    UpdateResult update(const std::filesystem::path& path, const Yield& yield);

    /// Goes back to the weights of the start, which stay on the device for that.
    UpdateResult revert(const Yield& yield);

private:
    Weights prepare(const Weights& current, const model::Revision& revision, UpdateResult& result);
    void wait_for_turn(const Yield& yield);

    const model::Model& model_;
    Engine& engine_;
    Pipeline& pipeline_;
    model::Revision revision_;
    std::vector<std::weak_ptr<const DeviceMemory>> allocations_;
    Signal turn_ended_;
    bool busy_ = false;
};

}  // namespace coild::pipe
