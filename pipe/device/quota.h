// What the process may use of the machine, as its affinity and its control groups say.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

namespace coild::pipe {

/// The tightest CPU quota, in whole CPUs and at least 1, of the process's control group and those
/// above it. `root` is the root of the file system.
std::optional<std::uint32_t> cpu_quota(const std::filesystem::path& root);

/// The same for memory, in bytes. It is UINT64_MAX if there is no limit.
std::uint64_t memory_quota(const std::filesystem::path& root);

/// How many physical cores these CPUs belong to. One whose core is unknown counts as its own.
std::uint32_t count_cores(const std::filesystem::path& root, std::span<const std::uint32_t> cpus);

/// The physical cores in the process's affinity, capped by its CPU quota. A second thread on a core
/// would only share its vector units.
std::uint32_t usable_cpus();

}  // namespace coild::pipe
