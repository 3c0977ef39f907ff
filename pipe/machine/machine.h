#pragma once

#include <memory>
#include <span>
#include <string>

#include "model/io/progress.h"
#include "pipe/api/engine_options.h"
#include "pipe/async/worker_pool.h"
#include "pipe/device/device.h"
#include "pipe/machine/draft_model.h"
#include "pipe/machine/pages.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"
#include "pipe/program/arena.h"
#include "pipe/program/launches.h"
#include "pipe/weights/source.h"
#include "pipe/weights/weights.h"

namespace coild::pipe {

/// Everything on the device that a cycle runs on. Its parts point at each other, so it never moves.
struct Machine {
    /// A blank one has its weights allocated but not loaded, and is good for its program alone.
    enum class Content { weights, blank };

    /// Loads the weights, compiles the kernels and warms them up. Throws std::invalid_argument for
    /// a bad option, and std::runtime_error for any other failure.
    Machine(const Device& target_device, WorkerPool& pool, const Source& source,
            const EngineOptions& given, const model::Progress& progress,
            Content content = Content::weights);
    Machine(const Machine&) = delete;
    Machine& operator=(const Machine&) = delete;
    ~Machine();

    /// Binds steps to this device and program.
    Launches bind(std::span<const Step> steps, const BufferPlaces& places) const {
        return {device, program, plan, layout, steps, places};
    }

    /// Launches every kernel that serving can, with no rows, so that no request waits for the
    /// driver to make machine code. No cycle may be queued.
    void warm_up();

    /// A hash of everything that the bits of a result depend on, with these weights.
    std::string fingerprint(const std::string& weights_version) const;

    const Device& device;
    WorkerPool& workers;
    EngineOptions options;  ///< As they were given; `layout` has what was chosen.
    Layout layout;
    Plan plan;
    std::string identity;  ///< The part of the fingerprint that no update changes.
    Pages pages;
    std::size_t allocation_bytes;  ///< The largest allocation that several buffers share.
    Arena arena;
    std::shared_ptr<const Weights> weights;    ///< The version that it started with.
    std::vector<std::string> adapter_digests;  ///< A hash of each adapter, in their order.
    cl::Program program;
    std::unique_ptr<DraftModel> draft;  ///< Null if it has none.
    std::uint32_t cycles = 0;           ///< The number of the last one.
};

/// How much of the device's memory such a machine takes. It throws as the constructor does.
std::uint64_t planned_bytes(const Device& device, const Source& source,
                            const EngineOptions& options);

}  // namespace coild::pipe
