#pragma once

#include <optional>
#include <string>

#include "model/model.h"
#include "model/progress.h"
#include "pipe/device/device.h"
#include "pipe/engine_options.h"
#include "pipe/pages.h"
#include "pipe/plan/arena.h"
#include "pipe/plan/launches.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"

namespace coild::pipe {

/// Everything on the device that a cycle runs on. Its parts point at each other, so it never moves.
struct Machine {
    Machine(const model::Model& model, const EngineOptions& options,
            const model::Progress& progress);
    Machine(const Machine&) = delete;
    Machine& operator=(const Machine&) = delete;
    ~Machine();

    /// Chooses between one launch for each step and fused launches, and runs an empty cycle so that
    /// no request waits for the driver to make machine code. No cycle may be queued.
    void bind(bool fused);

    Device device;
    Layout layout;
    Plan plan;
    Pages pages;
    Arena arena;
    std::string weights_version;
    cl::Program program;
    std::optional<Launches> launches;
    std::uint32_t cycles = 0;  ///< The number of the last one.
};

}  // namespace coild::pipe
