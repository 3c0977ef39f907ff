#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "model/loader/model.h"
#include "pipe/api/engine_options.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

/// The choices that have been made for a model before, as they are for one in a pack. They hold
/// where the options are silent.
struct Presets {
    std::optional<model::WeightFormats> weights;
    bool convertible = true;  ///< Whether the weights can be had in another format.
    std::string kv_type;
    std::string kernels;
    std::uint32_t context = 0;
    std::map<std::string, Defines> tunings;  ///< By Layout::tuning_key.

    EngineOptions fill(EngineOptions options) const {
        if (options.kv_type.empty()) options.kv_type = kv_type;
        if (options.kernels.empty()) options.kernels = kernels;
        if (options.context == 0) options.context = context;
        return options;
    }
};

}  // namespace coild::pipe
