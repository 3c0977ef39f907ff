#include "pipe/compile/choose_layout.h"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <tuple>

#include <spdlog/fmt/fmt.h>

#include "pipe/compile/choose_cache.h"
#include "pipe/compile/state_bytes.h"
#include "pipe/compile/tuning.h"
#include "pipe/device/device.h"

namespace coild::pipe {
namespace {

constexpr std::uint32_t most_rows = 8192;

/// How many rows of logits a cycle has room for, beyond one for each task.
constexpr std::uint32_t scored_rows = 64;

/// A cycle's rows while no task is decoding, and while one waits for its next token. More than 256
/// gain nothing, as a product's inputs then no longer fit a CPU's cache.
constexpr std::pair<std::uint32_t, std::uint32_t> default_rows{256, 128};

std::uint32_t in_range(std::string_view name, std::int64_t value, std::uint32_t highest) {
    if (value < 1 || value > highest)
        throw std::invalid_argument(
            fmt::format("{} is {}; it must be 1 to {}.", name, value, highest));
    return static_cast<std::uint32_t>(value);
}

bool chooses_second(std::string_view flag, const std::string& value, std::string_view first,
                    std::string_view second, bool by_default) {
    if (value.empty()) return by_default;
    if (value == first || value == second) return value == second;
    throw std::invalid_argument(
        fmt::format("{} is \"{}\"; choose {} or {}.", flag, value, first, second));
}

KvType choose_kv_type(const std::string& name, const model::Format& weights) {
    if (name.empty()) return weights.name == "f32" ? KvType::f32 : KvType::f16;
    for (const KvType type : {KvType::f32, KvType::f16, KvType::q8})
        if (name == kv_type_name(type)) return type;
    throw std::invalid_argument(fmt::format("--kv-type is \"{}\"; choose f32, f16 or q8.", name));
}

std::uint32_t choose_team(const EngineOptions& options, const Device& device) {
    if (!chooses_second("--kernels", options.kernels, "cpu", "gpu", !device.is_cpu())) return 1;
    const std::size_t lanes = device.handle().getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>();
    if (lanes < 32) {
        throw std::invalid_argument(
            fmt::format("The GPU kernels need work-groups of 32 and {} has {}; use --kernels cpu.",
                        device.name(), lanes));
    }
    return static_cast<std::uint32_t>(std::bit_floor(std::min<std::size_t>(lanes, 256)));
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

/// A recurrent state is large. The slots' may take a quarter of the memory that the weights leave,
/// and the snapshots as much.
void choose_states(const model::Graph& graph, const Device& device, Layout& layout) {
    StateBytes all;
    const auto add = [&](const StateBytes& one) {
        all = {all.slot + one.slot, all.snapshot + one.snapshot};
    };
    for (const auto& filter : graph.all<model::op::Convolve>()) add(state_bytes(filter));
    for (const auto& rule : graph.all<model::op::DeltaRule>()) add(state_bytes(rule));
    if (all.slot == 0) return;
    std::uint64_t left = device.memory_bytes();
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

/// Some tile sizes matter to the host too. They move from `layout.tuning` to members of their own.
void choose_tiles(Layout& layout, const model::op::Attend& attention, const Device& device) {
    const auto take = [&](const std::string& name, std::uint32_t by_default) {
        const auto given = layout.tuning.extract(name);
        return given ? given.mapped() : static_cast<int>(by_default);
    };
    // Attention has a work item for each tile and head, or on a CPU for each tile and kv head. Four
    // for each compute unit even out their lengths.
    const std::uint32_t units = device.compute_units();
    const std::uint32_t items = layout.team == 1 ? attention.kv_heads : attention.heads;
    const std::uint32_t pieces = units == 1 ? 1 : std::min((4 * units + items - 1) / items, 256U);
    layout.attention_pieces = in_range("ATTENTION_PIECES", take("ATTENTION_PIECES", pieces), 256);
    if (layout.team != 1) {
        layout.matmul_rows = in_range("MATMUL_ROWS", take("MATMUL_ROWS", 8), 8);
        layout.attention_rows = 1;
        return;
    }
    // With many cores, smaller groups of rows leave enough work items for all of them.
    const bool few_cores = units <= 4;
    layout.matmul_rows = in_range("MATMUL_ROWS", take("MATMUL_ROWS", few_cores ? 256 : 48), 256);
    const std::uint32_t tile_rows = (few_cores ? 96 : 48) * attention.kv_heads / attention.heads;
    layout.attention_rows =
        in_range("ATTENTION_ROWS", take("ATTENTION_ROWS", std::max(tile_rows, 1U)), 256);
    layout.fused = take("FUSE", 1) != 0 && device.is_cpu() && device.has_device_atomics();
    const HostFeatures host = device.host_features();
    for (const auto& [name, present] : {std::pair("DOT_VNNI", host.vnni),
                                        {"DOT_AMX", host.amx},
                                        {"SYSTEM_CALLS", host.system_calls}})
        layout.tuning[name] = take(name, 1) != 0 && present ? 1 : 0;
}

}  // namespace

EngineOptions Presets::fill(EngineOptions options) const {
    if (options.kv_type.empty()) options.kv_type = kv_type;
    if (options.kernels.empty()) options.kernels = kernels;
    if (options.context == 0) options.context = context;
    return options;
}

Defines find_tuning(const EngineOptions& options, const Presets& presets, const Layout& layout) {
    const std::string& key = layout.tuning_key;
    std::optional<Defines> stored;
    if (!options.cache_folder.empty())
        stored = read_tuning(tuning_file(options.cache_folder, key), layout);
    if (!stored && presets.tunings.contains(key)) stored = presets.tunings.at(key);
    Defines tuning = options.tuning;
    if (stored) tuning.merge(*stored);
    return tuning;
}

Layout choose_layout(const model::Model& model, const model::Checkpoint& tensors,
                     const EngineOptions& given, const Device& device, const Presets& presets,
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
    layout.depth = in_range("--depth", options.depth, 64);
    layout.max_tasks = in_range("--max-tasks", options.max_tasks, 1024);
    choose_states(model.graph, device, layout);
    layout.max_rows = layout.decoding_rows = options.max_rows;
    if (options.max_rows == 0) std::tie(layout.max_rows, layout.decoding_rows) = default_rows;
    in_range("--max-rows", layout.max_rows, most_rows);
    if (model.graph.is_encoder()) choose_encoder_rows(model, options, layout);
    layout.max_logit_rows = std::min(layout.max_rows, layout.max_tasks + scored_rows);
    layout.adapters = companions.adapters;
    if (companions.draft != nullptr) {
        for (const model::op::Attend& attend : companions.draft->all<model::op::Attend>())
            layout.draft_block_bytes +=
                attend.shares_cache ? 0 : layout.kv_block_bytes(attend.kv_heads, attend.head_width);
    }
    choose_cache(model.graph, options, device, layout);
    layout.team = choose_team(options, device);
    layout.exact_division = device.has_exact_division();
    layout.tuning_key = tuning_key(device, model.graph, layout);
    layout.tuning = find_tuning(options, presets, layout);
    choose_tiles(layout, model.graph.all<model::op::Attend>().at(0), device);
    if (options.context == 0 && options.kv_memory_bytes == 0)
        fit_cache_to_device(model.graph, device, layout);
    return layout;
}

}  // namespace coild::pipe
