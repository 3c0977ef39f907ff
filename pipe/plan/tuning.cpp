#include "pipe/plan/tuning.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include "model/formats/json_file.h"
#include "pipe/plan/digest.h"
#include "pipe/plan/program.h"

namespace coild::pipe {

std::vector<Defines> tuning_candidates(const Layout& layout) {
    if (layout.team != 1) return {{{"MATMUL_ROWS", 2}}, {{"MATMUL_ROWS", 4}}};
    std::vector<Defines> candidates;
    for (const auto& [rows, vectors] : {std::pair(3, 1), {6, 1}, {4, 2}, {8, 2}, {3, 4}, {5, 4}})
        candidates.push_back({{"TILE_ROWS", rows}, {"TILE_VECTORS", vectors}});
    for (const auto& [name, value] : {std::pair("CHUNK_BLOCKS", 2),
                                      {"CHUNK_BLOCKS", 24},
                                      {"MATMUL_ROWS", 24},
                                      {"MATMUL_ROWS", 64},
                                      {"ATTENTION_ROWS", 4},
                                      {"PREFETCH_BYTES", 1024},
                                      {"PREFETCH_BYTES", 4096},
                                      {"FUSE", 0}})
        candidates.push_back({{name, value}});
    return candidates;
}

std::filesystem::path tuning_file(const std::filesystem::path& cache_folder, const Device& device,
                                  const Layout& layout) {
    const std::string key =
        fmt::format("{}\n{} {} {}\n{}", device.identity(), device.compute_units(),
                    layout.shape.layers, layout.shape.inner, program_identity(layout));
    return cache_folder / "tuning" / (digest(key) + ".json");
}

Defines read_tuning(const std::filesystem::path& file, const Layout& layout) {
    std::error_code unreadable;
    if (!std::filesystem::exists(file, unreadable)) return {};
    try {
        constexpr std::size_t max_bytes = 4096;
        std::string text(max_bytes + 1, '\0');
        text.resize(std::ifstream(file).read(text.data(), max_bytes + 1).gcount());
        auto tuning = model::parse_json(text, "It", {max_bytes}).get<Defines>();
        const std::vector<Defines> candidates = tuning_candidates(layout);
        for (const auto& choice : tuning) {
            const auto offers = [&](const Defines& candidate) {
                return std::ranges::count(candidate, choice) != 0;
            };
            if (std::ranges::none_of(candidates, offers))
                throw std::runtime_error("It has a choice that is never tried.");
        }
        return tuning;
    } catch (const std::exception& error) {
        spdlog::warn("Ignoring {}; run `coild tune` to make it again. {}", file.string(),
                     error.what());
        return {};
    }
}

void write_tuning(const std::filesystem::path& file, const Defines& tuning) {
    std::error_code error;
    std::filesystem::create_directories(file.parent_path(), error);
    const std::filesystem::path partial = file.string() + "." + std::to_string(getpid());
    std::ofstream out(partial);
    out << nlohmann::json(tuning) << '\n';
    out.close();
    if (out)
        std::filesystem::rename(partial, file, error);
    else if (!error)
        error = {errno, std::generic_category()};
    if (!error) return;
    const std::string message =
        fmt::format("{} could not be written: {}.", file.string(), error.message());
    std::filesystem::remove(partial, error);
    throw std::runtime_error(message);
}

}  // namespace coild::pipe
