// The part of a pack that every later coild can read: where each of the model's tensors is, and
// how. It says nothing of plans or devices.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "model/loader/model.h"
#include "pipe/api/engine_options.h"
#include "pipe/disk/container.h"
#include "pipe/pack/packed_tensor.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"

namespace coild::pipe {

/// The names of a pack's sections, and how those of each kind start.
namespace section_name {
inline constexpr const char* manifest = "manifest";
inline constexpr const char* head_factors = "head_factors";
inline constexpr const char* plan = "plan";
inline constexpr const char* tuning = "tuning";
inline constexpr const char* target = "target";
inline constexpr const char* kernels = "kernels";
inline constexpr const char* files = "files/";
inline constexpr const char* values = "values/";
inline constexpr const char* weights = "weights/";
}  // namespace section_name

struct Manifest {
    /// The format of the layers' matrices, and that of the token embedding and the output head.
    const model::Format *coil = nullptr, *output_head = nullptr;
    std::map<std::string, const model::Format*> other_formats;  ///< Of the matrices that differ.
    // The options that the pack was made with, which its kernels were compiled for.
    std::string kv_type;
    std::string kernels;
    std::uint32_t context = 0;
    std::map<std::string, PackedTensor> tensors;

    bool is_balanced() const;
    model::WeightFormats formats(const model::Graph& graph) const;
};

/// Finds each tensor in one of the plan's buffers. A vector that none of them holds unchanged gets
/// a section of its own under `values/`.
Manifest make_manifest(const model::Model& model, const EngineOptions& options,
                       const Layout& layout, const Plan& plan);

std::string manifest_json(const Manifest& manifest);

/// Throws unless every tensor has a known layout and lies within its section.
Manifest read_manifest(const Container& container);

model::JsonFile parse_section(const Container& container, std::string_view name);

}  // namespace coild::pipe
