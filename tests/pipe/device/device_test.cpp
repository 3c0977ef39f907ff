#include "pipe/device/device.h"

#include <sched.h>

#include <algorithm>
#include <map>

#include "pipe/device/discovery.h"
#include "pipe/device/quota.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"

namespace coild::tests {
namespace {

using namespace pipe;

/// The quota of a process in `groups`, given `files` under /sys/fs/cgroup; 0 for none.
std::uint32_t quota_of(std::string_view groups, const std::map<std::string, std::string>& files) {
    const TemporaryFolder root;
    write_file(root.path() / "proc/self/cgroup", groups);
    for (const auto& [name, text] : files) write_file(root.path() / "sys/fs/cgroup" / name, text);
    return cpu_quota(root.path()).value_or(0);
}

TEST_CASE("The memory quota is the tightest of the control group and those above it") {
    const TemporaryFolder root;
    write_file(root.path() / "proc/self/cgroup", "0::/a/b\n");
    write_file(root.path() / "sys/fs/cgroup/a/b/memory.max", "max\n");
    CHECK(memory_quota(root.path()) == UINT64_MAX);
    write_file(root.path() / "sys/fs/cgroup/a/memory.max", "5000000000\n");
    CHECK(memory_quota(root.path()) == 5'000'000'000);
    write_file(root.path() / "proc/self/cgroup", "4:memory:/c\n");
    write_file(root.path() / "sys/fs/cgroup/memory/c/memory.limit_in_bytes", "4096\n");
    CHECK(memory_quota(root.path()) == 4096);
}

TEST_CASE("The CPU quota is the tightest of the control group and those above it") {
    CHECK(quota_of("0::/a/b\n", {{"a/b/cpu.max", "400000 100000\n"}}) == 4);
    CHECK(quota_of("0::/a/b\n", {{"a/b/cpu.max", "max 100000\n"}, {"a/cpu.max", "30 10\n"}}) == 3);
    CHECK(quota_of("0::/a/b", {{"a/b/cpu.max", "2 1"}, {"cpu.max", "8 1"}}) == 2);
    CHECK(quota_of("0::/a/b\n", {{"a/b/cpu.max", "8 1"}, {"a/c/cpu.max", "2 1"}}) == 8);
    CHECK(quota_of("0::/a:b\n", {{"a:b/cpu.max", "5 1"}}) == 5);
    // A container sees its own group at the top, whatever its name outside.
    CHECK(quota_of("0::/docker/1f\n", {{"cpu.max", "6 1"}}) == 6);
}

TEST_CASE("A fraction of a CPU is rounded down, but not to none") {
    CHECK(quota_of("0::/\n", {{"cpu.max", "250000 100000\n"}}) == 2);
    CHECK(quota_of("0::/\n", {{"cpu.max", "5000 100000\n"}}) == 1);
}

TEST_CASE("Version 1 control groups give a quota, however their controllers are listed") {
    const std::map<std::string, std::string> files{
        {"cpu/a/cpu.cfs_quota_us", "300000\n"},  {"cpu/a/cpu.cfs_period_us", "100000\n"},
        {"cpu/cpu.cfs_quota_us", "-1\n"},        {"cpu/cpu.cfs_period_us", "100000\n"},
        {"cpuset/a/cpu.cfs_quota_us", "100000"}, {"cpuset/a/cpu.cfs_period_us", "100000"}};
    const std::string controllers = GENERATE("cpu", "cpu,cpuacct", "cpuacct,cpu");
    CHECK(quota_of("5:cpuset:/a\n4:" + controllers + ":/a\n0::/\n", files) == 3);
    CHECK(quota_of("5:cpuset:/a\n4:" + controllers + ":/\n", files) == 0);
}

TEST_CASE("Missing or garbled control groups mean no quota") {
    CHECK_FALSE(cpu_quota(TemporaryFolder().path()));
    CHECK(quota_of("", {{"cpu.max", "2 1"}}) == 0);
    CHECK(quota_of("junk\n:\n", {{"cpu.max", "2 1"}}) == 0);
    for (const char* text : {"", "max 100000", "200000", "two one", "0 100000"})
        CHECK(quota_of("0::/\n", {{"cpu.max", text}}) == 0);
}

TEST_CASE("CPUs that share a core count once") {
    const TemporaryFolder root;
    for (const auto& [cpu, siblings] :
         {std::pair("cpu0", "0,2\n"), {"cpu1", "1\n"}, {"cpu2", "0,2\n"}}) {
        const auto folder = root.path() / "sys/devices/system/cpu" / cpu / "topology";
        std::filesystem::create_directories(folder);
        write_file(folder / "thread_siblings_list", siblings);
    }
    CHECK(count_cores(root.path(), std::vector{0U, 1U, 2U}) == 2);
    CHECK(count_cores(root.path(), std::vector{1U, 2U}) == 2);
    CHECK(count_cores(root.path(), std::vector{0U, 2U, 7U, 8U}) == 3);
}

TEST_CASE("The usable CPUs follow the affinity") {
    cpu_set_t before, one;
    REQUIRE(sched_getaffinity(0, sizeof before, &before) == 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(usable_cpus() == 1);
    REQUIRE(sched_setaffinity(0, sizeof before, &before) == 0);
}

TEST_CASE("A device is found by its index, its type or part of its name") {
    const std::vector<DeviceInfo> devices = list_devices();
    const auto name_of = [](const std::string& wanted) {
        return find_devices(wanted, 0).front().getInfo<CL_DEVICE_NAME>();
    };
    REQUIRE(std::ranges::count_if(devices, &DeviceInfo::is_default) == 1);
    CHECK(name_of("") == std::ranges::find_if(devices, &DeviceInfo::is_default)->name);
    CHECK(name_of("0") == devices[0].name);
    CHECK(name_of(devices[0].type) == devices[0].name);
    std::string part = devices[0].name.substr(1);
    for (char& c : part) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    CHECK(name_of(part) == devices[0].name);
}

TEST_CASE("Asking for a device that is not there lists those that are") {
    const std::string wanted = GENERATE("99", "-1000", "abacus");
    CHECK_THROWS_AS(find_devices(wanted, 0).front(), std::invalid_argument);
    CHECK_THROWS_WITH(find_devices(wanted, 0).front(),
                      mentions('"' + wanted + '"') && mentions(list_devices()[0].name));
}

}  // namespace
}  // namespace coild::tests
