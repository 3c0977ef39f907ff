#include "pipe/disk/bus_guard.h"

#include <sys/mman.h>

#include <mutex>

namespace coild::pipe {
namespace {

/// A signal handler may not take a mutex. No thread reads a guarded range while it holds this, so
/// the handler never waits for its own thread.
class SpinLock {
public:
    void lock() {
        while (taken_.test_and_set()) continue;
    }
    void unlock() { taken_.clear(); }

private:
    std::atomic_flag taken_;
};

SpinLock guards_lock;
BusGuard* first_guard = nullptr;
struct sigaction earlier_bus_action {};

}  // namespace

BusGuard::BusGuard(std::span<std::byte> range) : range_(range) {
    const std::scoped_lock lock(guards_lock);
    next_ = first_guard;
    first_guard = this;

    // An OpenCL compiler may have installed a handler of its own since the last guard was made.
    struct sigaction action {};
    action.sa_sigaction = handle_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    struct sigaction replaced {};
    ::sigaction(SIGBUS, &action, &replaced);
    if (replaced.sa_sigaction != handle_signal) earlier_bus_action = replaced;
}

BusGuard::~BusGuard() {
    const std::scoped_lock lock(guards_lock);
    BusGuard** link = &first_guard;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
}

void BusGuard::handle_signal(int signal, siginfo_t* info, void* /*context*/) {
    const bool is_fault = info->si_code > 0;
    const std::scoped_lock lock(guards_lock);
    for (BusGuard* guard = first_guard; is_fault && guard != nullptr; guard = guard->next_)
        if (guard->absorb(info->si_addr)) return;
    // It is someone else's. A fault comes again when this returns; a sent signal does not.
    ::sigaction(signal, &earlier_bus_action, nullptr);
    if (!is_fault) std::raise(signal);
}

bool BusGuard::absorb(const void* address) {
    if (address < range_.data() || address >= range_.data() + range_.size()) return false;
    if (faulted_.exchange(true)) return true;
    return ::mmap(range_.data(), range_.size(), PROT_READ | PROT_WRITE,
                  MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

}  // namespace coild::pipe
