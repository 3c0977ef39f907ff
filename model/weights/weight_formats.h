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
    /// The one that most of the layers' weights have. It is what the model's format is called.
    const Format* usual = nullptr;
    bool balanced = false;  ///< Whether the output head is; see model/weights/balance.h.
};

/// Gives each matrix the format that it was published in, or else the one that `wanted`, a value of
/// `--weights`, has for it.
WeightFormats choose_formats(const Graph& graph, const Checkpoint& checkpoint,
                             std::string_view wanted = {});

}  // namespace coild::model
