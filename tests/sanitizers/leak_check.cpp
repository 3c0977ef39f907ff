// Ends with a thread's block where it would crash LeakSanitizer (see
// pipe/async/sanitizer_leaks.cpp), and with one leak, which must be all that is reported.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <future>
#include <thread>
#include <vector>

namespace {

using Block = void* (*)();

/// Starts a thread that never ends, and says where its block is within a page.
std::uintptr_t place_block(Block block, std::size_t earlier_allocations) {
    std::promise<void*> placed;
    std::future<void*> address = placed.get_future();
    std::thread([=, placed = std::move(placed)]() mutable {
        const std::vector<std::vector<char>> earlier(earlier_allocations, std::vector<char>(1));
        placed.set_value(block());
        ::pause();
    }).detach();
    return reinterpret_cast<std::uintptr_t>(address.get()) % 4096;
}

}  // namespace

int main() {
    const auto block = reinterpret_cast<Block>(::dlsym(::dlopen(MODULE, RTLD_NOW), "thread_block"));
    for (std::size_t earlier = 0; earlier < 512; earlier++) {
        if (place_block(block, earlier) != 16) continue;
        std::thread([] { return new char[123]; }).join();
        return 0;
    }
    return 1;
}
