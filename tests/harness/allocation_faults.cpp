// Loaded with LD_PRELOAD, this makes operator new run out of memory where a test says. The two
// share the file ALLOCATION_FAULTS, which holds a Control.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace {

struct Control {
    std::atomic<std::int64_t> countdown;  // The allocation that takes it from 1 to 0 fails.
    std::uint64_t least_bytes;            // Smaller ones do not count.
    std::uint64_t failures;               // How often it fails, if a new-handler has it retried.
};

Control* map_control() {
    const int file = open(std::getenv("ALLOCATION_FAULTS"), O_RDWR);
    void* shared = mmap(nullptr, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return static_cast<Control*>(shared);
}

}  // namespace

void* operator new(std::size_t bytes) {
    static Control& control = *map_control();
    const bool is_chosen = bytes >= control.least_bytes && control.countdown-- == 1;
    for (std::uint64_t failures = is_chosen ? control.failures : 0;; failures -= failures != 0) {
        if (void* memory = failures == 0 ? std::malloc(bytes) : nullptr) return memory;
        const std::new_handler handler = std::get_new_handler();
        if (handler == nullptr) throw std::bad_alloc();
        handler();
    }
}

void operator delete(void* memory) noexcept {
    std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
    std::free(memory);
}
