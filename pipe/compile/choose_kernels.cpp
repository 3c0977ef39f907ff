#include "pipe/compile/choose_kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "pipe/compile/tuning.h"
#include "pipe/device/device.h"

namespace coild::pipe {
namespace {

std::uint32_t choose_team(const EngineOptions& options, const Device& device) {
    if (wants_cpu_kernels(options, device)) return 1;
    const auto cap = options.tuning.find("TEAM");
    const std::uint32_t lanes = std::min<std::uint32_t>(
        device.max_lanes(), cap != options.tuning.end() ? cap->second : UINT32_MAX);
    if (lanes < 32) {
        throw std::invalid_argument(
            fmt::format("The GPU kernels need work-groups of 32 and {} has {}; use --kernels cpu.",
                        device.name(), lanes));
    }
    return lanes;
}

/// Removes from `layout.tuning` a value that the host needs too, checks it and returns it.
std::uint32_t take(Layout& layout, const std::string& name, std::uint32_t by_default,
                   std::uint32_t highest) {
    const auto given = layout.tuning.extract(name);
    return in_range(name, given ? given.mapped() : std::int64_t{by_default}, highest);
}

/// Sets a define to what the device offers, unless the tuning has turned it off.
void offer(Layout& layout, const std::string& name, int offered) {
    int& value = layout.tuning.try_emplace(name, 1).first->second;
    value = value != 0 ? offered : 0;
}

void choose_for_cpu(Layout& layout, std::uint32_t group, const Device& device) {
    // With many cores, smaller groups of rows leave enough work items for all of them.
    const bool few_cores = device.compute_units() <= 4;
    layout.matmul_rows = take(layout, "MATMUL_ROWS", few_cores ? 256 : 48, 256);
    layout.attention_rows =
        take(layout, "ATTENTION_ROWS", std::max((few_cores ? 96 : 48) / group, 1U), 256);
    const auto fuse = layout.tuning.extract("FUSE");
    layout.fused = (!fuse || fuse.mapped() != 0) && device.is_cpu() && device.has_device_atomics();
    const HostFeatures host = device.host_features();
    offer(layout, "DOT_VNNI", host.vnni ? 1 : 0);
    offer(layout, "DOT_AMX", host.amx ? 1 : 0);
    offer(layout, "SYSTEM_CALLS", host.system_calls ? 1 : 0);
    for (const char* name : {"SHUFFLES", "DOTS", "MATRIX_UNIT"}) layout.tuning.erase(name);
}

void choose_for_gpu(Layout& layout, std::uint32_t group, const Device& device) {
    const std::uint32_t units = device.compute_units();
    const std::uint32_t tile_rows = layout.team >= 256 ? 64 : 32;  // See kernels/gpu/columns.cl.
    layout.matmul_rows = take(layout, "MATMUL_ROWS", tile_rows, tile_rows);
    layout.attention_rows = take(layout, "ATTENTION_ROWS", std::max(16 / group, 1U), 256);
    layout.matvec = {.fused_rows = take(layout, "FUSED_ROWS", 8, 256),
                     .most_rows = take(layout, "MATVEC_MOST_ROWS", 24, 256),
                     .least_columns = take(layout, "MATVEC_COLUMNS", 32, layout.team),
                     .least_items = units - units / 10,
                     .most_items = units * take(layout, "MATVEC_GROUPS", 2, 64)};
    layout.fused = false;
    for (const auto& [name, source] : device.gpu_features()) offer(layout, name, source);
    if (layout.team < 64) layout.tuning["MATRIX_UNIT"] = 0;  // AMD's has 64 columns.
    offer(layout, "ON_GPU", device.is_cpu() ? 0 : 1);
}

}  // namespace

bool wants_cpu_kernels(const EngineOptions& options, const Device& device) {
    const std::string& family = options.kernels;
    if (!family.empty() && family != "cpu" && family != "gpu")
        throw std::invalid_argument(fmt::format("--kernels is \"{}\"; choose cpu or gpu.", family));
    return family.empty() ? device.is_cpu() : family == "cpu";
}

std::uint32_t in_range(std::string_view name, std::int64_t value, std::uint32_t highest) {
    if (value < 1 || value > highest)
        throw std::invalid_argument(
            fmt::format("{} is {}; it must be 1 to {}.", name, value, highest));
    return static_cast<std::uint32_t>(value);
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

void choose_kernels(const model::Graph& graph, const EngineOptions& given, const Presets& presets,
                    const Device& device, Layout& layout) {
    const EngineOptions options = presets.fill(given);
    layout.team = choose_team(options, device);
    layout.tuning_key = tuning_key(device, graph, layout);
    layout.tuning = find_tuning(options, presets, layout);
    layout.tuning.erase("TEAM");
    offer(layout, "EXACT_DIVISION", device.has_exact_division() ? 1 : 0);

    // Attention has a work item for each tile and kv head. The items differ in length, so there
    // should be four for each compute unit to balance the load.
    const model::op::Attend attention = graph.all<model::op::Attend>().at(0);
    const std::uint32_t units = device.compute_units(), heads = attention.kv_heads;
    const std::uint32_t pieces = units == 1 ? 1 : std::min((4 * units + heads - 1) / heads, 256U);
    layout.attention_pieces = take(layout, "ATTENTION_PIECES", pieces, 256);
    const std::uint32_t group = attention.heads / heads;  // The query heads that share a kv head.
    if (layout.has_cpu_kernels())
        choose_for_cpu(layout, group, device);
    else
        choose_for_gpu(layout, group, device);
}

}  // namespace coild::pipe
