#include "pipe/compile/choose_layout.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include <spdlog/fmt/fmt.h>

#include "pipe/compile/choose_cache.h"
#include "pipe/compile/choose_kernels.h"
#include "pipe/compile/state_bytes.h"
#include "pipe/device/device.h"

namespace coild::pipe {
namespace {

constexpr std::uint32_t most_rows = 8192;

/// How many rows of logits a cycle has room for, beyond one for each task.
constexpr std::uint32_t scored_rows = 64;

/// The most rows in a cycle: first while no task is decoding, then while one is. More than 256
/// gain a CPU nothing, as a product's inputs then no longer fit its cache.
constexpr std::pair<std::uint32_t, std::uint32_t> cpu_rows{256, 128}, gpu_rows{512, 256};

KvType choose_kv_type(const std::string& name, const model::Format& weights) {
    if (name.empty()) return weights.name == "f32" ? KvType::f32 : KvType::f16;
    for (const KvType type : {KvType::f32, KvType::f16, KvType::q8})
        if (name == kv_type_name(type)) return type;
    throw std::invalid_argument(fmt::format("--kv-type is \"{}\"; choose f32, f16 or q8.", name));
}

model::WeightFormats choose_weights(const model::Model& model, const model::Checkpoint& tensors,
                                    const std::string& wanted, const Presets& presets) {
    const auto is_as_wanted = [&](const model::op::Linear& matrix) {
        return matrix.precise || !model.graph.is_in_a_layer(matrix.weights) ||
               presets.weights->of_tensor.at(matrix.weights) ==
                   &model::weight_format(wanted).on_device(matrix.inputs);
    };
    if (presets.weights &&
        (wanted.empty() || std::ranges::all_of(model.graph.matrices(), is_as_wanted)))
        return *presets.weights;
    model::WeightFormats formats = model::choose_formats(model.graph, tensors, wanted);
    if (presets.weights && !presets.convertible) {
        throw std::invalid_argument(fmt::format(
            "--weights is {}, but {} holds its weights only as {}. Leave the flag out, or start "
            "from the model that the pack was made from.",
            wanted, model.origin, presets.weights->usual->name));
    }
    return formats;
}

/// A cycle must have room for an encoder's longest prompt.
void choose_encoder_rows(const model::Model& model, const EngineOptions& options, Layout& layout) {
    if (options.context == 0 && model.embedding.context != 0)
        layout.context = std::min(layout.context, model.embedding.context);
    layout.context = std::min(layout.context, options.max_rows != 0 ? options.max_rows : most_rows);
    layout.max_rows = layout.decoding_rows = std::max(layout.max_rows, layout.context);
    layout.is_encoder = true;
}

/// A recurrent state is large. The states of the slots may take a quarter of the memory that the
/// weights leave, and the snapshots another quarter.
void choose_states(const model::Graph& graph, const Devices& devices, Layout& layout) {
    StateBytes all;
    const auto add = [&](const StateBytes& one) {
        all = {all.slot + one.slot, all.snapshot + one.snapshot};
    };
    for (const auto& filter : graph.all<model::op::Convolve>()) add(state_bytes(filter));
    for (const auto& rule : graph.all<model::op::DeltaRule>()) add(state_bytes(rule));
    if (all.slot == 0) return;
    std::uint64_t left = devices.memory_bytes();
    for (const model::op::Linear& matrix : graph.matrices())
        left -= std::min(
            left, model::Matrix{{matrix}}.bytes(*layout.weights.of_tensor.at(matrix.weights)));
    const std::uint64_t share = left / 4;
    layout.max_tasks = static_cast<std::uint32_t>(
        std::clamp<std::uint64_t>(share / all.slot, 1, layout.max_tasks));
    constexpr std::uint64_t for_a_task = kernels::max_saves + 1;
    // So that 16 chats can each start a turn without evicting what another's last turn left.
    constexpr std::uint32_t for_chats = 16 * 2 * kernels::max_saves;
    const std::uint64_t most = std::max(2 * layout.max_tasks, for_chats);
    layout.snapshots =
        static_cast<std::uint32_t>(std::clamp(share / all.snapshot, for_a_task, most));
}

}  // namespace

Layout choose_layout(const model::Model& model, const model::Checkpoint& tensors,
                     const EngineOptions& given, const Devices& devices, const Presets& presets,
                     const Companions& companions) {
    const EngineOptions options = presets.fill(given);
    Layout layout;
    layout.context = model.graph.context;
    layout.width = model.graph.width();
    layout.vocabulary = model.graph.vocabulary();
    layout.tokens = static_cast<std::uint32_t>(model.tokenizer.size());
    if (options.context != 0) layout.context = std::min(layout.context, options.context);
    layout.weights = choose_weights(model, tensors, options.weights, presets);
    layout.kv_type = choose_kv_type(options.kv_type, *layout.weights.usual);
    layout.stages = static_cast<std::uint32_t>(devices.all.size());
    layout.depth = std::min(in_range("--depth", options.depth, 64) + layout.stages - 1, 64U);
    layout.max_tasks = in_range("--max-tasks", options.max_tasks, 1024);
    choose_states(model.graph, devices, layout);
    layout.max_rows = layout.decoding_rows = options.max_rows;
    const bool has_cpu = std::ranges::any_of(devices.all, &Device::is_cpu);
    if (options.max_rows == 0)
        std::tie(layout.max_rows, layout.decoding_rows) = has_cpu ? cpu_rows : gpu_rows;
    in_range("--max-rows", layout.max_rows, most_rows);
    if (model.graph.is_encoder()) choose_encoder_rows(model, options, layout);
    layout.max_logit_rows = std::min(layout.max_rows, layout.max_tasks + scored_rows);
    layout.adapters = companions.adapters;
    if (companions.draft != nullptr) {
        for (const model::op::Attend& attend : companions.draft->all<model::op::Attend>())
            layout.draft_block_bytes +=
                attend.shares_cache ? 0 : layout.kv_block_bytes(attend.kv_heads, attend.head_width);
    }
    choose_cache(model.graph, options, devices, layout);
    choose_kernels(model.graph, options, presets, devices.last(), layout);
    if (options.context == 0 && options.kv_memory_bytes == 0)
        fit_cache_to_device(model.graph, devices, layout);
    return layout;
}

}  // namespace coild::pipe
