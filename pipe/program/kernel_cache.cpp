#include "pipe/program/kernel_cache.h"

#include <algorithm>
#include <vector>

#include <spdlog/spdlog.h>

#include "pipe/disk/container.h"
#include "pipe/plan/digest.h"

namespace coild::pipe {
namespace {

std::filesystem::path cached_program_file(const std::filesystem::path& cache_folder,
                                          const Target& target) {
    return cache_folder / "kernels" / (digest(target_json(target)) + ".bin");
}

/// Other processes may be doing the same, so a file that has gone is no error.
void drop_oldest_programs(const std::filesystem::path& folder) {
    std::vector<std::pair<std::filesystem::file_time_type, std::filesystem::path>> files;
    std::error_code gone;
    for (const auto& entry : std::filesystem::directory_iterator(folder))
        if (entry.path().extension() == ".bin")
            files.emplace_back(entry.last_write_time(gone), entry.path());
    std::ranges::sort(files, std::greater());
    for (std::size_t i = max_cached_programs; i < files.size(); i++)
        std::filesystem::remove(files[i].second, gone);
}

}  // namespace

std::optional<std::string> read_cached_program(const std::filesystem::path& cache_folder,
                                               const Target& target) {
    const std::filesystem::path file = cached_program_file(cache_folder, target);
    std::error_code ignored;
    if (!std::filesystem::exists(file, ignored)) return std::nullopt;
    try {
        const Container entry(file);
        if (entry.read("target") != target_json(target))
            throw std::runtime_error(file.string() + " was made for another device or model.");
        std::string binary = entry.read("kernels");
        std::filesystem::last_write_time(file, std::chrono::file_clock::now(), ignored);
        return binary;
    } catch (const std::runtime_error& error) {
        spdlog::warn("Compiling the kernels again, as the cached ones are no use. {}",
                     error.what());
        return std::nullopt;
    }
}

void cache_program(const std::filesystem::path& cache_folder, const Target& target,
                   const std::function<std::string()>& binary) {
    const std::filesystem::path file = cached_program_file(cache_folder, target);
    try {
        std::error_code ignored;
        std::filesystem::create_directories(file.parent_path(), ignored);
        ContainerWriter entry(file, {"target", "kernels"});
        const std::string content = binary();
        if (content.empty()) return;
        entry.add("target", target_json(target));
        entry.add("kernels", content);
        entry.commit();
        drop_oldest_programs(file.parent_path());
    } catch (const std::runtime_error& error) {
        spdlog::warn("The compiled kernels cannot be kept for the next start. {}", error.what());
    }
}

}  // namespace coild::pipe
