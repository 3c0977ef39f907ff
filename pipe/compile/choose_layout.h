#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "model/loader/model.h"
#include "pipe/api/engine_options.h"
#include "pipe/device/device.h"
#include "pipe/plan/layout.h"

namespace coild::pipe {

/// The choices that a model in a pack has had made for it. They hold where the options are silent.
struct Presets {
    std::optional<model::WeightFormat> weights;
    bool balanced_head = false;
    bool convertible = true;  ///< Whether the weights can be had in another format.
    std::string kv_type;
    std::string kernels;
    std::uint32_t context = 0;
    std::map<std::string, Defines> tunings;  ///< By tuning_key().

    EngineOptions fill(EngineOptions options) const;
};

/// Settles what the options leave open. Throws std::invalid_argument for an option that cannot
/// work.
Layout choose_layout(const model::Model& model, const EngineOptions& given, const Device& device,
                     const Presets& presets = {});

/// The options' tile shapes, on top of those in the cache folder or else those of the presets.
Defines find_tuning(const EngineOptions& options, const Presets& presets, const Device& device,
                    const Layout& layout);

}  // namespace coild::pipe
