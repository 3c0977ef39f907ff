#include "pipe/disk/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "model/io/error.h"

namespace coild::pipe {

Mapping::Mapping(const model::File& file, std::uint64_t offset, std::size_t bytes) : file_(file) {
    const std::size_t lead = offset % huge_bytes;
    const std::size_t size = ((lead + bytes) / huge_bytes + 1) * huge_bytes;
    void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                         file.descriptor(), static_cast<off_t>(offset - lead));
    if (start == MAP_FAILED) {
        const std::string reason = std::generic_category().message(errno);
        model::fail("Cannot map {}: {}.", file.path().string(), reason);
    }
    whole_ = {static_cast<std::byte*>(start), size};
    bytes_ = whole_.subspan(lead, bytes);
    ::madvise(start, size, MADV_HUGEPAGE);

    // Linux before 5.14 answers EINVAL, and brings the pages in as they are touched.
    if (::madvise(pages().data(), pages().size(), MADV_POPULATE_READ) == 0 || errno != EFAULT) {
        guard_.emplace(whole_);
        return;
    }
    ::munmap(start, size);
    model::fail("Cannot read bytes {} to {} of {}: the disk failed, or the file was cut short.",
                model::with_commas(offset), model::with_commas(offset + bytes),
                file.path().string());
}

Mapping::~Mapping() {
    guard_.reset();
    ::munmap(whole_.data(), whole_.size());
}

std::span<std::byte> Mapping::pages() const {
    const std::size_t lead = (bytes_.data() - whole_.data()) % ::sysconf(_SC_PAGESIZE);
    return {bytes_.data() - lead, lead + bytes_.size()};
}

}  // namespace coild::pipe
