#include "pipe/disk/driver_folder.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <spdlog/spdlog.h>

#include "pipe/disk/leftovers.h"

namespace coild::pipe {
namespace {

constexpr std::string_view driver_folder_prefix = "coild-pocl-";
constexpr std::uint64_t driver_room_bytes = 32 << 20;

std::filesystem::path path_in(const char* variable, const std::filesystem::path& otherwise) {
    const char* value = std::getenv(variable);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace

DriverFolder::DriverFolder(const std::filesystem::path& cache_folder) {
    if (!create_in(path_in("POCL_CACHE_DIR", {})) && !create_in(cache_folder) &&
        !create_in(path_in("TMPDIR", "/tmp")))
        spdlog::warn("PoCL cannot work without such a folder; name one with --cache-folder.");
    // Given a folder that cannot be made, PoCL offers no device, and other drivers still work.
    ::setenv("POCL_CACHE_DIR", path_.empty() ? "/dev/null/none" : path_.c_str(), 1);
}

DriverFolder::~DriverFolder() {
    if (path_.empty()) return;
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    ::close(lock_);
}

bool DriverFolder::create_in(const std::filesystem::path& parent) {
    if (parent.empty()) return false;
    const auto refuse = [&](const std::string& reason) {
        spdlog::warn("The OpenCL driver cannot keep its files in {}: {}.", parent.string(), reason);
        return false;
    };
    std::error_code error;
    std::filesystem::create_directories(parent, error);
    if (error) return refuse(error.message());
    remove_leftovers(parent, driver_folder_prefix);  // They may be what fills the disk.

    struct statvfs system {};
    ::statvfs(parent.c_str(), &system);
    if ((system.f_flag & ST_NOEXEC) != 0) return refuse("it is mounted noexec");
    if (system.f_blocks != 0 && system.f_bavail * system.f_frsize < driver_room_bytes)
        return refuse("it has less than 32 MiB free");

    std::string name = (absolute(parent) / driver_folder_prefix).string() + "XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) return refuse(std::generic_category().message(errno));
    path_ = name;
    lock_ = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    mark_in_use(lock_);
    return true;
}

}  // namespace coild::pipe
