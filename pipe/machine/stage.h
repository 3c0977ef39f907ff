#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/io/progress.h"
#include "pipe/api/engine_options.h"
#include "pipe/machine/pages.h"
#include "pipe/program/arena.h"
#include "pipe/program/launches.h"
#include "pipe/weights/source.h"

namespace coild::pipe {

/// What one device is to run of a model.
struct StagePlan {
    const Device* device = nullptr;
    Layout layout;
    Plan plan;
    std::vector<BufferId> inputs;  ///< What the stage before hands over in each cycle.
};

/// Chooses the layout, and shares the layers among the devices. A CPU that is not needed gets no
/// stage. Throws std::invalid_argument for a bad option, and std::runtime_error if it does not fit.
std::vector<StagePlan> plan_stages(const Devices& listed, const Source& source,
                                   const EngineOptions& options);

/// One device's part of a machine. There is only one stage unless the model is split.
struct Stage {
    Stage(StagePlan planned, cl::Program compiled, const model::Tokenizer& tokenizer,
          const EngineOptions& options);

    /// Binds steps to this device and program.
    Launches bind(std::span<const Step> steps, const BufferPlaces& places,
                  std::span<const Shortcut> shortcuts = {}) const {
        return {device, program, plan, layout, steps, places, shortcuts};
    }

    bool holds(BufferId buffer) const {
        return buffer < plan.buffers.size() && !plan.buffers[buffer].is_elsewhere;
    }

    const Device& device;
    Layout layout;
    Plan plan;
    cl::Program program;
    Pages pages;
    std::size_t allocation_bytes;  ///< The largest allocation that several buffers share.
    Arena arena;
};

}  // namespace coild::pipe
