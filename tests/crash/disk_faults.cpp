// Loaded in front of the C library with LD_PRELOAD, this strikes at a chosen step of a process's
// work on the files whose paths start with DISK_PATH. A step is a call that may take room, and they
// count from 1. At step DISK_KILL_AT the process gets SIGKILL, and from step DISK_FULL_AT on the
// disk is full; a write gets half done first. With DISK_READS_COUNT reads are steps too.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

std::atomic<long> steps;

long setting(const char* name) {
    const char* value = std::getenv(name);
    return value ? std::strtol(value, nullptr, 10) : 0;
}

bool is_watched(const std::string& path) {
    const char* start = std::getenv("DISK_PATH");
    return start && path.starts_with(start);
}

std::string path_of(int descriptor) {
    std::error_code none;
    return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), none);
}

/// Takes a step on `path`, and says whether there is room for it.
template <typename HalfStep = void (*)()>
bool step(
    const std::string& path, HalfStep half = [] {}) {
    if (!is_watched(path)) return true;
    const long number = ++steps, kill_at = setting("DISK_KILL_AT"),
               full_at = setting("DISK_FULL_AT");
    if (number == kill_at || number == full_at) half();
    if (number == kill_at) std::raise(SIGKILL);
    if (full_at == 0 || number < full_at) return true;
    errno = ENOSPC;
    return false;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
int open(const char* path, int flags, ...) {
    if ((flags & O_CREAT) == 0) return REAL(open)(path, flags);
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    return step(path) ? REAL(open)(path, flags, mode) : -1;
}

ssize_t write(int file, const void* bytes, size_t size) {
    const auto half = [&] { REAL(write)(file, bytes, size / 2); };
    return step(path_of(file), half) ? REAL(write)(file, bytes, size) : -1;
}

ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
    const auto half = [&] { REAL(pwrite)(file, bytes, size / 2, offset); };
    return step(path_of(file), half) ? REAL(pwrite)(file, bytes, size, offset) : -1;
}

ssize_t pread(int file, void* bytes, size_t size, off_t offset) {
    if (setting("DISK_READS_COUNT") != 0) step(path_of(file));
    return REAL(pread)(file, bytes, size, offset);
}

int fsync(int file) {
    return step(path_of(file)) ? REAL(fsync)(file) : -1;
}

int mkdir(const char* path, mode_t mode) noexcept {
    return step(path) ? REAL(mkdir)(path, mode) : -1;
}

int symlink(const char* target, const char* path) noexcept {
    return step(path) ? REAL(symlink)(target, path) : -1;
}

int rename(const char* from, const char* to) noexcept {
    return step(to) ? REAL(rename)(from, to) : -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
