#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "model/loader/model.h"
#include "pipe/api/engine_options.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

class Device;
struct Devices;

/// The choices that have been made for a model before, as they are for one in a pack. They hold
/// where the options are silent.
struct Presets {
    std::optional<model::WeightFormats> weights;
    bool convertible = true;  ///< Whether the weights can be had in another format.
    std::string kv_type;
    std::string kernels;
    std::uint32_t context = 0;
    std::map<std::string, Defines> tunings;  ///< By Layout::tuning_key.

    EngineOptions fill(EngineOptions options) const;
};

/// What is served together with a model.
struct Companions {
    std::vector<AdapterRanks> adapters;
    const model::Graph* draft = nullptr;
};

/// Settles what the options leave open. Throws std::invalid_argument for an option that cannot
/// work. The weights' formats follow those of `tensors`, and the kernels are the last device's.
Layout choose_layout(const model::Model& model, const model::Checkpoint& tensors,
                     const EngineOptions& given, const Devices& devices, const Presets& presets,
                     const Companions& companions);

}  // namespace coild::pipe
