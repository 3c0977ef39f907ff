#include "pipe/device/quota.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace coild::pipe {
namespace {

/// The folders of the process's control group for one controller, and of the groups above it.
std::vector<std::filesystem::path> group_folders(const std::filesystem::path& root,
                                                 const std::string& controller) {
    std::vector<std::filesystem::path> folders;
    std::ifstream groups(root / "proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        const std::size_t first = line.find(':'), second = line.find(':', first + 1);
        if (second == std::string::npos) continue;
        const std::string controllers = line.substr(first + 1, second - first - 1);
        if (!controllers.empty() &&
            ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
            continue;
        // Controllers that share a mount may be listed in any order, but each has a link to it.
        const auto mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller);
        auto group = std::filesystem::path(line.substr(second + 1)).relative_path();
        for (;; group = group.parent_path()) {
            folders.push_back(mount / group);
            if (group.empty()) break;
        }
    }
    return folders;
}

}  // namespace

std::optional<std::uint32_t> cpu_quota(const std::filesystem::path& root) {
    std::optional<std::uint32_t> tightest;
    for (const std::filesystem::path& folder : group_folders(root, "cpu")) {
        // Version 2 has both numbers in one file, and writes "max" for no limit. Version 1 has two
        // files, and writes -1.
        std::int64_t quota = 0, period = 0;
        if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
            std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
            std::ifstream(folder / "cpu.cfs_period_us") >> period;
        }
        if (quota <= 0 || period <= 0) continue;
        const auto cpus =
            static_cast<std::uint32_t>(std::clamp<std::int64_t>(quota / period, 1, 1 << 20));
        tightest = std::min(tightest.value_or(cpus), cpus);
    }
    return tightest;
}

std::uint64_t memory_quota(const std::filesystem::path& root) {
    std::uint64_t tightest = UINT64_MAX;
    for (const std::filesystem::path& folder : group_folders(root, "memory")) {
        for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
            std::uint64_t bytes = 0;
            if (std::ifstream(folder / file) >> bytes) tightest = std::min(tightest, bytes);
        }
    }
    return tightest;
}

std::uint32_t count_cores(const std::filesystem::path& root, std::span<const std::uint32_t> cpus) {
    std::set<std::string> cores;
    for (const std::uint32_t cpu : cpus) {
        std::string siblings = std::to_string(cpu);
        std::ifstream(root / ("sys/devices/system/cpu/cpu" + siblings) /
                      "topology/thread_siblings_list") >>
            siblings;
        cores.insert(siblings);
    }
    return static_cast<std::uint32_t>(cores.size());
}

std::uint32_t usable_cpus() {
    std::vector<std::uint32_t> cpus;
    cpu_set_t affinity;
    const bool known = sched_getaffinity(0, sizeof affinity, &affinity) == 0;
    for (std::uint32_t cpu = 0; cpu < (known ? CPU_SETSIZE : std::thread::hardware_concurrency());
         cpu++)
        if (!known || CPU_ISSET(cpu, &affinity)) cpus.push_back(cpu);
    const std::uint32_t cores = std::max(count_cores("/", cpus), 1U);
    return std::min(cores, cpu_quota("/").value_or(cores));
}

}  // namespace coild::pipe
