#include "pipe/disk/driver_folder.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <vector>

#include <spdlog/spdlog.h>

#include "pipe/disk/leftovers.h"

namespace coild::pipe {
namespace {

constexpr std::string_view driver_folder_prefix = "coild-pocl-";
constexpr std::uint64_t driver_room_bytes = 32 << 20;

std::vector<std::filesystem::path> driver_places(const std::filesystem::path& cache_folder) {
    const auto variable = [](const char* name) {
        const char* value = std::getenv(name);
        return std::filesystem::path(value != nullptr ? value : "");
    };
    std::vector<std::filesystem::path> places{variable("POCL_CACHE_DIR"),
                                              cache_folder,
                                              variable("TMPDIR"),
                                              "/tmp",
                                              "/var/tmp",
                                              "/dev/shm"};
    std::erase(places, std::filesystem::path());
    return places;
}

}  // namespace

DriverFolder::DriverFolder(const std::filesystem::path& cache_folder) {
    for (const std::filesystem::path& place : driver_places(cache_folder)) {
        remove_leftovers(place, driver_folder_prefix);  // They may be what fills it.
        try {
            create_in(place);
        } catch (const std::runtime_error& error) {
            spdlog::warn("The OpenCL driver cannot keep its files in {}: {}.", place.string(),
                         error.what());
            continue;
        }
        ::setenv("POCL_CACHE_DIR", path_.c_str(), 1);
        return;
    }
    // Other drivers need no folder. Given one that it cannot make, PoCL offers no device.
    ::setenv("POCL_CACHE_DIR", "/dev/null/none", 1);
    spdlog::warn("PoCL cannot work without such a folder; name one with --cache-folder.");
}

DriverFolder::~DriverFolder() {
    if (path_.empty()) return;
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    ::close(lock_);
}

void DriverFolder::create_in(const std::filesystem::path& parent) {
    const auto check = [](bool succeeded) {
        if (!succeeded) throw std::runtime_error(std::generic_category().message(errno));
    };
    std::error_code error;
    std::filesystem::create_directories(parent, error);
    if (error) throw std::runtime_error(error.message());
    struct statvfs system {};
    check(::statvfs(parent.c_str(), &system) == 0);
    if ((system.f_flag & ST_NOEXEC) != 0) throw std::runtime_error("it is mounted noexec");
    if (system.f_blocks != 0 && system.f_bavail * system.f_frsize < driver_room_bytes)
        throw std::runtime_error("it has less than 32 MiB free");

    std::string name = (absolute(parent) / driver_folder_prefix).string() + "XXXXXX";
    check(::mkdtemp(name.data()) != nullptr);
    path_ = name;
    lock_ = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    mark_in_use(lock_);
}

}  // namespace coild::pipe
