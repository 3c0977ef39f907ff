#pragma once

#include "model/io/progress.h"
#include "pipe/machine/stage.h"
#include "pipe/program/launches.h"
#include "pipe/scheduler/batch.h"
#include "pipe/weights/load.h"
#include "pipe/weights/source.h"
#include "pipe/weights/weights.h"

namespace coild::pipe {

/// The layout of `draft` beside a model that has `served` and `served_plan`.
Layout draft_layout(const Source& draft, const EngineOptions& options, const Device& device,
                    const Layout& served, const Plan& served_plan);

/// A draft model's layout and plan, and the program that runs them.
struct DraftProgram {
    Layout layout;
    Plan plan;
    cl::Program program;
};

/// Compiles `draft` to run beside `served`. As for the served model, the work-groups are halved
/// until every kernel fits them, and it throws std::invalid_argument if none is small enough.
DraftProgram compile_draft(const Source& draft, EngineOptions options, const Stage& served,
                           const model::Progress& progress);

/// A small model that proposes draft tokens for a machine. It has a plan and a program of its own,
/// and shares the machine's pages. kernels/sampling/draft_model.cl decides on the device how many
/// of the passes do anything.
class DraftModel {
public:
    DraftModel(const Source& source, DraftProgram compiled, const Stage& served,
               const Converters& converters, const model::Progress& progress);

    /// Enqueues the passes that follow the cycle of `batch`, if that has room for draft tokens.
    void enqueue(const Batch& batch, Events& events) const;

    /// Enqueues a pass over this many tasks.
    void enqueue_pass(std::uint32_t tasks, bool is_first, Events& events) const;

private:
    Layout layout_;
    Plan plan_;
    Arena arena_;
    Weights weights_;
    cl::Program program_;
    Launches launches_;
};

}  // namespace coild::pipe
