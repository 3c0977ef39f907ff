#include "model/io/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "model/io/error.h"

namespace coild::model {
namespace {

std::array<std::int64_t, 3> stamp_of(const struct stat& status) {
    return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

File::File(std::filesystem::path path, Mode mode) : path_(std::move(path)) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer before we could refuse it.
    const int flags = mode == Mode::read ? O_RDONLY : O_RDWR | O_CREAT | O_APPEND;
    descriptor_ = ::open(path_.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666);
    if (descriptor_ < 0) fail_to("open", errno);
    struct stat status {};
    if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
        ::close(descriptor_);
        fail("{} is not a regular file.", path_.string());
    }
    stamp_ = stamp_of(status);
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      stamp_(other.stamp_) {}

File& File::operator=(File&& other) noexcept {
    path_.swap(other.path_);
    std::swap(descriptor_, other.descriptor_);
    stamp_.swap(other.stamp_);
    return *this;
}

File::~File() {
    if (descriptor_ >= 0) ::close(descriptor_);
}

std::uint64_t File::size() const {
    struct stat status {};
    if (::fstat(descriptor_, &status) != 0) fail_to("measure", errno);
    return static_cast<std::uint64_t>(status.st_size);
}

void File::read(std::uint64_t offset, std::span<std::byte> out) const {
    while (!out.empty()) {
        const ssize_t got =
            ::pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) fail_to("read", errno);
        if (got == 0) {
            fail("{} was cut short while in use: it no longer has byte {}.", path_.string(),
                 with_commas(offset));
        }
        offset += got;
        out = out.subspan(got);
    }
}

bool File::is_unchanged() const {
    struct stat status {};
    return ::fstat(descriptor_, &status) == 0 && stamp_of(status) == stamp_;
}

void File::require_unchanged() const {
    if (is_unchanged()) return;
    fail(
        "{} has been written to since it was opened. As the file has changed, the weights that it "
        "had are gone. Load the whole checkpoint again.",
        path_.string());
}

void File::append(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) fail_to("write", errno);
        bytes.remove_prefix(written);
    }
}

void File::clear() {
    if (::ftruncate(descriptor_, 0) != 0) fail_to("empty", errno);
}

void File::sync() {
    if (::fsync(descriptor_) != 0) fail_to("write", errno);
}

bool File::try_lock() {
    if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) fail_to("lock", errno);
    return false;
}

void File::fail_to(std::string_view action, int error) const {
    const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
    fail("Cannot {} {}: {}.{}", action, path_.string(), std::generic_category().message(error),
         full ? " Make room for it and try again." : "");
}

std::string read_text_file(const std::filesystem::path& path, std::uint64_t max_bytes) {
    const File file(path);
    const std::uint64_t size = file.size();
    if (size > max_bytes) {
        fail("{} has {} bytes; the limit for this file is {}.", path.string(), with_commas(size),
             with_commas(max_bytes));
    }
    std::string text(size, '\0');
    file.read(0, std::as_writable_bytes(std::span(text)));
    text.erase(0, text.size() - without_bom(text).size());
    return text;
}

}  // namespace coild::model
