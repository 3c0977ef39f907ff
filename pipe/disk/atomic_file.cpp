#include "pipe/disk/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "model/io/error.h"
#include "pipe/disk/leftovers.h"
#include "pipe/disk/mapping.h"

namespace coild::pipe {
namespace {

constexpr std::string_view partial_prefix = ".coild-partial-";

}  // namespace

AtomicFile::AtomicFile(std::filesystem::path path)
    : path_(std::move(path)),
      folder_(path_.has_parent_path() ? path_.parent_path() : "."),
      partial_(folder_ / fmt::format("{}{:08x}", partial_prefix, std::random_device()())) {
    std::error_code unreadable;
    const auto present = std::filesystem::status(path_, unreadable);
    if (exists(present) && !is_regular_file(present))
        model::fail("Cannot write {}: it is not a regular file.", path_.string());

    remove_leftovers(folder_, partial_prefix);
    descriptor_ = ::open(partial_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    check(descriptor_ >= 0);
    mark_in_use(descriptor_);
}

AtomicFile::~AtomicFile() {
    ::close(descriptor_);
    ::unlink(partial_.c_str());  // After a commit there is no such file.
}

// Writing whole, aligned huge pages lets the page cache hold the file in such pages.
void AtomicFile::append(std::string_view bytes) {
    while (!bytes.empty()) {
        const std::string_view part = bytes.substr(0, Mapping::huge_bytes - pending_.size());
        pending_ += part;
        bytes.remove_prefix(part.size());
        if (pending_.size() < Mapping::huge_bytes) return;
        write(written_bytes_, pending_);
        written_bytes_ += pending_.size();
        pending_.clear();
    }
}

void AtomicFile::commit(std::string_view start) {
    write(written_bytes_, pending_);
    write(0, start);
    check(::fsync(descriptor_) == 0);
    check(::rename(partial_.c_str(), path_.c_str()) == 0);

    // Syncing the folder is optional: without it a power cut may bring back the old file, but that
    // is whole too.
    const int folder = ::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    ::fsync(folder);
    ::close(folder);
}

void AtomicFile::write(std::uint64_t offset, std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t done =
            ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (done < 0 && errno == EINTR) continue;
        check(done >= 0);
        offset += done;
        bytes.remove_prefix(done);
    }
}

void AtomicFile::check(bool succeeded) const {
    if (succeeded) return;
    const std::string reason = std::generic_category().message(errno);
    model::fail("Cannot write {}: {}.", path_.string(), reason);
}

}  // namespace coild::pipe
