#pragma once

#include <filesystem>

namespace coild::pipe {

/// An empty folder for PoCL's own files, which lasts as long as this does.
///
/// PoCL loads every kernel from a file in its cache. It takes any file of the right name on trust,
/// even in place of the one in a program's binary, and aborts the process if that is damaged or the
/// folder cannot be written. So no two processes share that cache: what is worth keeping is kept in
/// packs and in the kernel cache, which are hashed.
class DriverFolder {
public:
    /// Must come before the process's first use of OpenCL and its second thread. It takes the first
    /// place that can hold machine code, of POCL_CACHE_DIR, `cache_folder` and the temporary
    /// folders, and removes what killed processes left there.
    explicit DriverFolder(const std::filesystem::path& cache_folder);
    DriverFolder(const DriverFolder&) = delete;
    DriverFolder& operator=(const DriverFolder&) = delete;
    ~DriverFolder();

private:
    void create_in(const std::filesystem::path& parent);

    std::filesystem::path path_;
    int lock_ = -1;  // Held on the folder, to tell other processes that it is in use.
};

}  // namespace coild::pipe
