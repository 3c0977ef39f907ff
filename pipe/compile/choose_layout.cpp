#include "pipe/compile/choose_layout.h"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include <spdlog/fmt/fmt.h>

#include "pipe/compile/tuning.h"
#include "pipe/pack/updated.h"

namespace coild::pipe {
namespace {

constexpr std::uint64_t default_kv_cap_bytes = std::uint64_t{2} << 30;

/// How many rows of logits a cycle has room for, beyond one for each task.
constexpr std::uint32_t scored_rows = 64;

std::uint32_t in_range(std::string_view name, std::int64_t value, std::uint32_t highest) {
    if (value < 1 || value > highest)
        throw std::invalid_argument(
            fmt::format("{} is {}; it must be 1 to {}.", name, value, highest));
    return static_cast<std::uint32_t>(value);
}

bool is_second(std::string_view flag, const std::string& value, std::string_view first,
               std::string_view second, bool by_default) {
    if (value.empty()) return by_default;
    if (value == first || value == second) return value == second;
    throw std::invalid_argument(
        fmt::format("{} is \"{}\"; choose {} or {}.", flag, value, first, second));
}

std::uint32_t choose_kv_blocks(const Layout& layout, std::uint64_t bytes, const Device& device) {
    const std::uint64_t block_bytes = layout.kv_block_bytes() * layout.shape.layers;
    const std::uint64_t least = layout.context_blocks();
    std::uint64_t blocks = bytes / block_bytes;
    if (bytes == 0) {
        const std::uint64_t share = std::min(device.memory_bytes() / 4, default_kv_cap_bytes);
        blocks = std::clamp(share / block_bytes, least, least * std::max(layout.max_tasks, 8U));
    } else if (blocks < least) {
        throw std::invalid_argument(
            fmt::format("--kv-memory is {} bytes, but one context of {} tokens needs {}. Give it "
                        "at least that, or lower --context.",
                        bytes, layout.shape.context, least * block_bytes));
    }
    // A layer's cache is one buffer.
    const std::uint64_t most = device.max_buffer_bytes() / layout.kv_block_bytes();
    return static_cast<std::uint32_t>(
        std::min({blocks, std::max(most, least), std::uint64_t{1} << 24}));
}

std::uint32_t choose_team(const EngineOptions& options, const Device& device) {
    if (!is_second("--kernels", options.kernels, "cpu", "gpu", !device.is_cpu())) return 1;
    const std::size_t lanes = device.handle().getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>();
    if (lanes < 32) {
        throw std::invalid_argument(
            fmt::format("The GPU kernels need work-groups of 32 and {} has {}; use --kernels cpu.",
                        device.name(), lanes));
    }
    return static_cast<std::uint32_t>(std::bit_floor(std::min<std::size_t>(lanes, 256)));
}

void choose_weights(Layout& layout, const model::Model& model, const std::string& wanted,
                    const Presets& presets) {
    if (presets.weights && (wanted.empty() || wanted == presets.weights->name())) {
        layout.weights = *presets.weights;
        layout.balanced_head = presets.balanced_head;
        return;
    }
    // An update at the start changes the formats no more than a live one does.
    const model::Checkpoint& opened = checkpoint_as_opened(model);
    layout.weights = wanted.empty() ? model::published_format(model.network, opened)
                                    : model::weight_format(wanted);
    if (presets.weights && !presets.convertible) {
        throw std::invalid_argument(fmt::format(
            "--weights is {}, but {} holds its weights only as {}. Leave the flag out, or start "
            "from the model that the pack was made from.",
            wanted, model.origin, presets.weights->name()));
    }
    // Balancing a head that comes quantised would only round it again.
    const model::Linear head = model.network.output.value_or(model.network.token_embedding);
    layout.balanced_head =
        layout.weights.head.quantized && !is_quantized(opened.info(head.weights).element);
}

/// Takes the choices that the host must know too out of `layout.tuning`.
void choose_tiles(Layout& layout, const Device& device) {
    const auto take = [&](const std::string& name, int by_default) {
        const auto given = layout.tuning.extract(name);
        return given ? given.mapped() : by_default;
    };
    if (layout.team != 1) {
        layout.matmul_rows = in_range("MATMUL_ROWS", take("MATMUL_ROWS", 8), 8);
        layout.attention_rows = 1;
        return;
    }
    // With many cores, smaller groups of rows leave enough work items for all of them.
    layout.matmul_rows =
        in_range("MATMUL_ROWS", take("MATMUL_ROWS", device.compute_units() <= 4 ? 128 : 48), 256);
    layout.attention_rows = in_range("ATTENTION_ROWS", take("ATTENTION_ROWS", 6), 8);
    layout.fused = take("FUSE", 1) != 0 && device.is_cpu() && device.has_device_atomics();
    layout.tuning["DOT_VNNI"] = take("DOT_VNNI", 1) != 0 && device.has_vnni() ? 1 : 0;
}

}  // namespace

EngineOptions Presets::fill(EngineOptions options) const {
    if (options.kv_type.empty()) options.kv_type = kv_type;
    if (options.kernels.empty()) options.kernels = kernels;
    if (options.context == 0) options.context = context;
    return options;
}

Defines find_tuning(const EngineOptions& options, const Presets& presets, const Device& device,
                    const Layout& layout) {
    const std::string key = tuning_key(device, layout);
    std::optional<Defines> stored;
    if (!options.cache_folder.empty())
        stored = read_tuning(tuning_file(options.cache_folder, key), layout);
    if (!stored && presets.tunings.contains(key)) stored = presets.tunings.at(key);
    Defines tuning = options.tuning;
    if (stored) tuning.merge(*stored);
    return tuning;
}

Layout choose_layout(const model::Model& model, const EngineOptions& given, const Device& device,
                     const Presets& presets) {
    const EngineOptions options = presets.fill(given);
    Layout layout;
    layout.shape = model.network.shape;
    layout.tokens = static_cast<std::uint32_t>(model.tokenizer.size());
    if (options.context != 0)
        layout.shape.context = std::min(layout.shape.context, options.context);
    choose_weights(layout, model, options.weights, presets);
    layout.kv_f16 =
        is_second("--kv-type", options.kv_type, "f32", "f16", layout.weights.name() != "f32");
    layout.depth = in_range("--depth", options.depth, 64);
    layout.max_tasks = in_range("--max-tasks", options.max_tasks, 1024);
    layout.max_rows = in_range("--max-rows", options.max_rows, 8192);
    layout.max_logit_rows = std::min(layout.max_rows, layout.max_tasks + scored_rows);
    layout.kv_blocks = choose_kv_blocks(layout, options.kv_memory_bytes, device);
    layout.team = choose_team(options, device);
    layout.tuning = find_tuning(options, presets, device, layout);
    choose_tiles(layout, device);
    return layout;
}

}  // namespace coild::pipe
