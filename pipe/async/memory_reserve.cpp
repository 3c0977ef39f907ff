#include "pipe/async/memory_reserve.h"

#include <sys/mman.h>

#include <array>
#include <cstddef>
#include <mutex>
#include <new>
#include <thread>

namespace coild::pipe {
namespace {

class MemoryReserve {
public:
    void hold() { owner_ = std::this_thread::get_id(); }

    bool is_held() const { return owner_ != std::thread::id(); }

    bool refill() {
        const std::scoped_lock lock(mutex_);
        for (; count_ < pieces_.size(); count_++) {
            pieces_[count_] = take(piece_bytes);
            if (pieces_[count_] == MAP_FAILED) return false;
        }
        void* headroom = take(headroom_bytes);
        return headroom != MAP_FAILED && ::munmap(headroom, headroom_bytes) == 0;
    }

    bool give_up_piece() {
        const std::scoped_lock lock(mutex_);
        const std::size_t kept = std::this_thread::get_id() == owner_ ? 0 : pieces_.size() / 2;
        return count_ > kept && ::munmap(pieces_[--count_], piece_bytes) == 0;
    }

private:
    static constexpr std::size_t piece_bytes = std::size_t{8} << 20;
    static constexpr std::size_t headroom_bytes = std::size_t{16} << 20;

    // Writable pages count against `ulimit -v`, `ulimit -d` and strict overcommit alike.
    static void* take(std::size_t bytes) {
        return ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }

    std::thread::id owner_;
    std::mutex mutex_;
    std::array<void*, 16> pieces_{};
    std::size_t count_ = 0;
};

MemoryReserve memory_reserve;

}  // namespace

void hold_memory_reserve() {
    memory_reserve.hold();
    std::set_new_handler([] {
        if (!memory_reserve.give_up_piece()) throw std::bad_alloc();
    });
    require_memory();
}

void require_memory() {
    if (memory_reserve.is_held() && !memory_reserve.refill()) throw std::bad_alloc();
}

}  // namespace coild::pipe
