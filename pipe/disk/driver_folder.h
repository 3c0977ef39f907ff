#pragma once

#include <filesystem>

namespace coild::pipe {

/// An empty folder for PoCL's own files, which lasts as long as this does.
///
/// PoCL loads every kernel from a file in its cache. It trusts any file with the right name, even
/// over the copy in a program's binary, and aborts the process if that file is damaged or the
/// folder cannot be written. So each process gives PoCL a new cache, and coild keeps compiled
/// kernels in its own packs and kernel cache, which have hashes.
class DriverFolder {
public:
    /// Makes the folder in the first usable one of POCL_CACHE_DIR, `cache_folder` and the temporary
    /// folder. It changes the environment, so it must come before the process's second thread and
    /// its first use of OpenCL.
    explicit DriverFolder(const std::filesystem::path& cache_folder);
    DriverFolder(const DriverFolder&) = delete;
    DriverFolder& operator=(const DriverFolder&) = delete;
    ~DriverFolder();

private:
    bool create_in(const std::filesystem::path& parent);

    std::filesystem::path path_;
    int lock_ = -1;  // Held on the folder, to tell other processes that it is in use.
};

}  // namespace coild::pipe
