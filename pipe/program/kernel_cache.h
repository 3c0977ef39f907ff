// Compiled programs, kept in the cache folder between starts. Nothing that is wrong with the folder
// stops a start: it costs a warning and the time to compile.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "pipe/program/target.h"

namespace coild::pipe {

inline constexpr std::size_t max_cached_programs = 64;

/// The binary that was compiled for exactly this target, if there is one and it is intact.
std::optional<std::string> read_cached_program(const std::filesystem::path& cache_folder,
                                               const Target& target);

/// Stores a binary, and drops the least recently used beyond `max_cached_programs`. A binary is
/// slow to get, so `binary` is called only if the folder can take it.
void cache_program(const std::filesystem::path& cache_folder, const Target& target,
                   const std::function<std::string()>& binary);

}  // namespace coild::pipe
