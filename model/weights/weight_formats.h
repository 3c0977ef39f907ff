#pragma once

#include <map>
#include <string>
#include <string_view>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/graph.h"
#include "model/quant/format.h"

namespace coild::model {

/// The format in which the device holds each of a model's matrices. All else is f32.
struct WeightFormats {
    std::map<std::string, const Format*> of_tensor;
    /// The format of most of the layers' weights. It is reported as the format of the model.
    const Format* usual = nullptr;
    /// Whether the output head's inputs are rescaled; see model/weights/balance.h.
    bool balanced = false;
};

/// Gives each matrix the format that it was published in, unless `wanted` has a value of
/// `--weights`, which then decides.
WeightFormats choose_formats(const Graph& graph, const Checkpoint& checkpoint,
                             std::string_view wanted = {});

}  // namespace coild::model
