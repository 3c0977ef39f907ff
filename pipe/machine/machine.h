#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>

#include "model/io/progress.h"
#include "pipe/api/device_share.h"
#include "pipe/api/engine_options.h"
#include "pipe/async/worker_pool.h"
#include "pipe/device/device.h"
#include "pipe/machine/draft_model.h"
#include "pipe/machine/handover.h"
#include "pipe/machine/stage.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"
#include "pipe/weights/source.h"
#include "pipe/weights/weights.h"

namespace coild::pipe {

/// Everything on the devices that a cycle runs on. Its parts point at each other, so it never
/// moves.
struct Machine {
    /// A blank machine allocates its weights but does not load them. It serves only to compile.
    enum class Content { weights, blank };

    /// Loads the weights, compiles the kernels and warms them up. Throws std::invalid_argument for
    /// a bad option, and std::runtime_error for any other failure.
    Machine(const Devices& devices, WorkerPool& pool, const Source& source,
            const EngineOptions& given, const model::Progress& progress,
            Content content = Content::weights);
    Machine(const Machine&) = delete;
    Machine& operator=(const Machine&) = delete;
    ~Machine();

    /// The stage that has a buffer of weights, of adapters or of state.
    const Stage& stage_of(BufferId buffer) const;

    /// The total size of the buffers that have this role, over all stages.
    std::size_t bytes(Role role) const;

    /// Launches every kernel that serving can, with no rows, so that no request waits for the
    /// driver to make machine code. No cycle may be queued.
    void warm_up();

    /// A hash of everything that the bits of a result depend on, with these weights.
    std::string fingerprint(const std::string& weights_version) const;

    WorkerPool& workers;
    EngineOptions options;  ///< As given, but for a lowered TEAM. `layout` has the choices.
    std::deque<Handover> handovers;  ///< One after each stage but the last.
    std::deque<Stage> stages;
    Stage& last;  ///< It chooses the tokens. Its plan lists every stage's weights and state too.
    const Layout& layout = last.layout;
    const Plan& plan = last.plan;
    std::string identity;  ///< The part of the fingerprint that no update changes.
    std::shared_ptr<const Weights> weights;    ///< The version that it started with.
    std::vector<std::string> adapter_digests;  ///< A hash of each adapter, in their order.
    std::unique_ptr<DraftModel> draft;         ///< Null if it has none.
    std::uint32_t cycles = 0;                  ///< The number of the last cycle that was enqueued.

private:
    Stage& add_stages(const Devices& devices, const Source& source,
                      const model::Progress& progress);
};

/// How much memory such a machine takes of each device. It throws as the constructor does.
std::vector<DeviceShare> planned_shares(const Devices& devices, const Source& source,
                                        const EngineOptions& options);

}  // namespace coild::pipe
