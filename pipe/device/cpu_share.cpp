#include "pipe/device/cpu_share.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

namespace coild::pipe {

std::optional<std::uint32_t> cpu_quota(const std::filesystem::path& root) {
    std::optional<std::uint32_t> tightest;
    const auto limit = [&](std::istream&& quota_file, std::istream&& period_file) {
        // No limit is "max" in version 2, which has both numbers in one file, and -1 in version 1.
        std::int64_t quota = 0, period = 0;
        if (!(quota_file >> quota) || quota <= 0) return;
        if (!(quota_file >> period) && !(period_file >> period)) return;
        const auto cpus = static_cast<std::uint32_t>(
            std::clamp<std::int64_t>(quota / std::max<std::int64_t>(period, 1), 1, 1 << 20));
        tightest = std::min(tightest.value_or(cpus), cpus);
    };

    std::ifstream groups(root / "proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        const std::size_t first = line.find(':'), second = line.find(':', first + 1);
        if (second == std::string::npos) continue;
        const std::string controllers = line.substr(first + 1, second - first - 1);
        if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
            continue;
        // Controllers that share a mount may be listed in any order, but each has a link to it.
        const auto mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
        auto group = std::filesystem::path(line.substr(second + 1)).relative_path();
        for (;; group = group.parent_path()) {
            const std::filesystem::path folder = mount / group;
            limit(std::ifstream(folder / (controllers.empty() ? "cpu.max" : "cpu.cfs_quota_us")),
                  std::ifstream(folder / "cpu.cfs_period_us"));
            if (group.empty()) break;
        }
    }
    return tightest;
}

std::uint32_t usable_cpus() {
    cpu_set_t affinity;
    const std::uint32_t cpus = sched_getaffinity(0, sizeof affinity, &affinity) == 0
                                   ? static_cast<std::uint32_t>(CPU_COUNT(&affinity))
                                   : std::max(std::thread::hardware_concurrency(), 1U);
    return std::min(cpus, cpu_quota("/").value_or(cpus));
}

}  // namespace coild::pipe
