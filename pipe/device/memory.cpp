#include "pipe/device/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace coild::pipe {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Zeroed pages that the system provides as they are touched.
class HostPages {
public:
    HostPages(std::size_t bytes, DeviceMemory::Use use)
        : mapped_bytes_(bytes + huge_page_bytes),
          mapping_(mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
        if (mapping_ == MAP_FAILED) throw cl::Error(CL_OUT_OF_HOST_MEMORY, "mmap");
        madvise(mapping_, mapped_bytes_,
                use == DeviceMemory::Use::dense ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    }
    HostPages(const HostPages&) = delete;
    HostPages& operator=(const HostPages&) = delete;
    ~HostPages() { munmap(mapping_, mapped_bytes_); }

    std::byte* data() const {
        const std::size_t skip = -reinterpret_cast<std::uintptr_t>(mapping_) % huge_page_bytes;
        return static_cast<std::byte*>(mapping_) + skip;
    }

private:
    std::size_t mapped_bytes_;
    void* mapping_;
};

}  // namespace

DeviceMemory::Allocation::Allocation(const Device& owner, cl::Buffer created, std::size_t size,
                                     std::byte* host_side)
    : device(&owner), buffer(std::move(created)), bytes(size), host(host_side) {
    device->allocated_bytes_ += bytes;
}

DeviceMemory::Allocation::~Allocation() {
    device->allocated_bytes_ -= bytes;
}

DeviceMemory::DeviceMemory(const Device& device, std::size_t bytes, Use use) {
    if (bytes == 0) return;
    const Storage storage = use == Use::live ? device.live_storage() : device.storage();
    auto pages = storage == Storage::private_ ? nullptr : std::make_unique<HostPages>(bytes, use);
    std::byte* host = pages ? pages->data() : nullptr;
    if (storage == Storage::shared) {
        *this = DeviceMemory(device, {host, bytes});
    } else {
        allocation_ = std::make_unique<Allocation>(
            device, cl::Buffer(device.context(), CL_MEM_READ_WRITE, bytes), bytes, host);
    }
    if (!pages) return;
    // The driver keeps a buffer until its commands are done, and the pages must last as long.
    allocation_->buffer.setDestructorCallback(
        [](cl_mem, void* owned) { delete static_cast<HostPages*>(owned); }, pages.get());
    std::ignore = pages.release();
}

DeviceMemory::DeviceMemory(const Device& device, std::span<std::byte> range) {
    if (device.storage() != Storage::shared ||
        reinterpret_cast<std::uintptr_t>(range.data()) % sysconf(_SC_PAGESIZE) != 0)
        throw std::invalid_argument("Only a page-aligned range on shared storage can be wrapped.");
    if (range.empty()) return;
    cl::Buffer buffer(device.context(), CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, range.size(),
                      range.data());
    allocation_ =
        std::make_unique<Allocation>(device, std::move(buffer), range.size(), range.data());
}

DeviceMemory DeviceMemory::holding(const Device& device, std::span<const std::byte> content) {
    cl::Buffer buffer(device.context(), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, content.size(),
                      const_cast<std::byte*>(content.data()));
    DeviceMemory memory;
    memory.allocation_ =
        std::make_unique<Allocation>(device, std::move(buffer), content.size(), nullptr);
    return memory;
}

PinnedMemory::PinnedMemory(const Device& device, std::size_t bytes)
    : mapping_(bytes != 0 ? std::make_unique<Mapping>(device, bytes) : nullptr) {}

PinnedMemory::Mapping::Mapping(const Device& device, std::size_t size)
    : queue(device.queue()),
      buffer(device.context(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size),
      bytes(size),
      data(queue.enqueueMapBuffer(buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size)) {}

PinnedMemory::Mapping::~Mapping() {
    clEnqueueUnmapMemObject(queue(), buffer(), data, 0, nullptr, nullptr);
    clFlush(queue());
}

}  // namespace coild::pipe
