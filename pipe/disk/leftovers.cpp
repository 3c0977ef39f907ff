#include "pipe/disk/leftovers.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <system_error>

namespace coild::pipe {
namespace {

/// An entry that is new and empty is left alone, since its process may be about to mark it.
constexpr std::time_t unmarked_grace_seconds = 60;

bool is_left_over(const std::filesystem::path& path, int descriptor) {
    struct stat status {};
    if (::fstat(descriptor, &status) != 0 || status.st_uid != ::geteuid()) return false;
    std::error_code gone;
    if (is_empty(path, gone) && std::time(nullptr) - status.st_mtime <= unmarked_grace_seconds)
        return false;
    // The test takes a shared lock, because NFS gives an exclusive one only to a writer.
    return ::flock(descriptor, LOCK_SH | LOCK_NB) == 0;
}

}  // namespace

void mark_in_use(int descriptor) {
    ::flock(descriptor, LOCK_EX | LOCK_NB);
}

void remove_leftovers(const std::filesystem::path& parent, std::string_view prefix) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(parent, error), end; entry != end;
         entry.increment(error)) {
        const std::filesystem::path& path = entry->path();
        if (!path.filename().string().starts_with(prefix)) continue;
        const int descriptor = ::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (descriptor < 0) continue;
        if (is_left_over(path, descriptor)) remove_all(path, error);
        ::close(descriptor);
    }
}

}  // namespace coild::pipe
