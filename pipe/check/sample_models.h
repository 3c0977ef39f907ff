// Small models with made-up weights, which between them use every operation, every format of
// weights and every type of KV cache.
#pragma once

#include <string>
#include <vector>

#include "pipe/api/engine_options.h"
#include "pipe/api/task.h"
#include "pipe/weights/source.h"

namespace coild::pipe {

/// Tasks that run together, which decides the kernels that a GPU takes.
struct SampleRun {
    std::string name;
    std::vector<Task> tasks;
};

struct SampleModel {
    std::string name;
    Source source;  ///< Its checkpoint is f32, and its presets have the formats.
    std::vector<SampleRun> runs;

    /// `given`, with only what chooses the device and its kernels left of it.
    static EngineOptions options_from(const EngineOptions& given);
};

std::vector<SampleModel> sample_models();

}  // namespace coild::pipe
