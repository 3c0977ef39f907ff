#include "pipe/compile/tuning.h"

#include <algorithm>

#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include "kernels/program/source.h"
#include "model/io/json_file.h"
#include "pipe/plan/digest.h"

namespace coild::pipe {

std::vector<Defines> tuning_candidates(const Layout& layout) {
    if (!layout.has_cpu_kernels()) {
        return {{{"MATVEC_COLUMNS", 16}}, {{"MATVEC_GROUPS", 1}}, {{"MATVEC_GROUPS", 4}},
                {{"PLANES_AHEAD", 8}},    {{"FETCHED_BYTES", 0}}, {{"MATRIX_UNIT", 0}}};
    }
    std::vector<Defines> candidates;
    for (const auto& [rows, vectors] : {std::pair(3, 1), {6, 1}, {4, 2}, {8, 2}, {3, 4}, {5, 4}})
        candidates.push_back({{"TILE_ROWS", rows}, {"TILE_VECTORS", vectors}});
    for (const auto& [name, value] :
         {std::pair("MATMUL_ROWS", 24), {"MATMUL_ROWS", 128}, {"ATTENTION_ROWS", 12}, {"FUSE", 0}})
        candidates.push_back({{name, value}});
    if (layout.tuning.contains("DOT_AMX") && layout.tuning.at("DOT_AMX") != 0)
        candidates.push_back({{"AMX_ROWS", 1000}});
    for (const auto& [streams, bytes] :
         {std::pair(1, 0), {1, 1024}, {1, 2048}, {1, 8192}, {2, 0}, {2, 512}, {4, 512}})
        candidates.push_back({{"STREAMS", streams}, {"PREFETCH_BYTES", bytes}});
    return candidates;
}

std::string tuning_key(const Device& device, const model::Graph& graph, const Layout& layout) {
    std::string text = fmt::format("{}\n{} {} {}\n", device.identity(), device.compute_units(),
                                   layout.team, kv_type_name(layout.kv_type));
    // Tensors' names are left out, since the same model has other names in another file.
    for (const model::Node& node : graph.nodes)
        text += fmt::format(" {}:{}", node.operation.index(), node.width);
    for (const model::op::Linear& matrix : graph.matrices())
        text += layout.weights.of_tensor.at(matrix.weights)->name;
    text += layout.has_cpu_kernels() ? kernels::cpu_source() : kernels::gpu_source();
    return digest(text);
}

std::filesystem::path tuning_file(const std::filesystem::path& cache_folder,
                                  const std::string& key) {
    return cache_folder / "tuning" / (key + ".json");
}

std::optional<Defines> read_tuning(const std::filesystem::path& file, const Layout& layout) {
    std::error_code unreadable;
    if (!std::filesystem::exists(file, unreadable)) return std::nullopt;
    try {
        const model::JsonFile stored(file, {.max_bytes = 4096});
        const std::vector<Defines> candidates = tuning_candidates(layout);
        Defines tuning;
        for (const auto& [name, value] : stored.root().members()) {
            const auto& choice = *tuning.emplace(name, value.integer(0, INT32_MAX)).first;
            const auto offers = [&](const Defines& candidate) {
                return std::ranges::count(candidate, choice) != 0;
            };
            if (std::ranges::none_of(candidates, offers)) value.refuse("that is never tried");
        }
        return tuning;
    } catch (const std::runtime_error& error) {
        spdlog::warn("Ignoring the stored tuning; run `coild tune` to make it again. {}",
                     error.what());
        return std::nullopt;
    }
}

std::string tuning_json(const Defines& tuning) {
    return nlohmann::json(tuning).dump() + '\n';
}

}  // namespace coild::pipe
