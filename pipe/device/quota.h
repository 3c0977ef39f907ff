// What the process may use of the machine, as its affinity and its control groups say.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace coild::pipe {

/// The tightest CPU quota, in whole CPUs and at least 1, of the process's control group and those
/// above it. `root` is the root of the file system.
std::optional<std::uint32_t> cpu_quota(const std::filesystem::path& root);

/// The same for memory, in bytes. It is UINT64_MAX if there is no limit.
std::uint64_t memory_quota(const std::filesystem::path& root);

/// How many CPUs the process can keep busy, given its affinity and its quota.
std::uint32_t usable_cpus();

}  // namespace coild::pipe
