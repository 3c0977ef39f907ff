// Measures the two limits of a CPU for inference. Usage: probe THREADS
// For each line of input, "bandwidth" or "fma", it prints bytes or floating-point operations a
// second. It stays alive between lines so that its buffer is paged in only once.

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

#ifdef __AVX512F__
constexpr std::size_t vector_bytes = 64;
#else
constexpr std::size_t vector_bytes = 32;
#endif
using Floats = float __attribute__((vector_size(vector_bytes)));
using Words = std::uint64_t __attribute__((vector_size(vector_bytes)));

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;
constexpr std::size_t line_bytes = 64;
// A multiple of three, so that the streams of a chunk do not all fall into the same cache sets.
constexpr std::size_t chunk_bytes = 3 * huge_page_bytes;
constexpr std::size_t chunk_count = 256;  // 1.5 GiB in all, far more than any cache.

// Results end up here so that the compiler cannot drop the work.
std::atomic<std::uint64_t> sink;

// Returns the seconds that the threads take for job(0) to job(count - 1). They share the jobs as
// they go, so a thread that is held up does not leave the others idle.
template <class Job>
double time_jobs(int threads, std::size_t count, const Job& job) {
    std::atomic<std::size_t> next = 0;
    const auto start = std::chrono::steady_clock::now();
    {
        std::vector<std::jthread> workers(threads);
        for (auto& worker : workers)
            worker = std::jthread([&] {
                for (std::size_t i = next++; i < count; i = next++) sink += job(i);
            });
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// One core cannot fill its memory link from one stream: its prefetcher follows several at once.
template <std::size_t streams, std::size_t prefetch_bytes>
std::uint64_t read_chunk(const char* chunk) {
    constexpr std::size_t stream_bytes = chunk_bytes / streams;
    Words sum{};
    for (std::size_t offset = 0; offset < stream_bytes; offset += line_bytes) {
#pragma GCC unroll 16
        for (std::size_t stream = 0; stream < streams; ++stream) {
            const char* line = chunk + stream * stream_bytes + offset;
            if (prefetch_bytes > 0) __builtin_prefetch(line + prefetch_bytes);
            for (std::size_t part = 0; part < line_bytes; part += vector_bytes)
                sum ^= *reinterpret_cast<const Words*>(line + part);
        }
    }
    std::uint64_t total = 0;
    for (std::size_t lane = 0; lane < sizeof sum / sizeof total; ++lane) total ^= sum[lane];
    return total;
}

// The ways of reading take short turns, and the best total wins. On a shared host the bandwidth
// changes from second to second: timed one after another, the winner would be the luckiest moment,
// which an engine that runs for seconds cannot be held against.
double bandwidth(int threads, const char* buffer) {
    constexpr std::array reads{read_chunk<1, 0>,    read_chunk<2, 0>,   read_chunk<4, 0>,
                               read_chunk<8, 0>,    read_chunk<16, 0>,  read_chunk<1, 2048>,
                               read_chunk<2, 1024>, read_chunk<4, 512>, read_chunk<8, 512>};
    constexpr std::size_t turns = 5;
    const std::size_t jobs = std::size_t{64} * threads;
    std::array<double, reads.size()> seconds{};
    for (std::size_t turn = 0; turn < turns * reads.size(); ++turn) {
        seconds[turn % reads.size()] += time_jobs(threads, jobs, [&](std::size_t job) {
            const std::size_t chunk = (turn * jobs + job) % chunk_count;
            return reads[turn % reads.size()](buffer + chunk * chunk_bytes);
        });
    }
    return double(turns * jobs * chunk_bytes) / std::ranges::min(seconds);
}

double fma_peak(int threads) {
    // Twelve independent chains hide the latency of two FMA units and still fit AVX2's registers.
    constexpr std::size_t chains = 12;
    constexpr std::size_t steps = 100'000;
    constexpr std::size_t lanes = vector_bytes / sizeof(float);
    const auto multiply_add = [](std::size_t job) {
        std::array<Floats, chains> sums{};
        for (std::size_t chain = 0; chain < chains; ++chain) sums[chain] += float(job + chain);
        for (std::size_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
            for (auto& sum : sums) sum = sum * 0.999999F + 1.5F;
        }
        float total = 0;
        for (const auto& sum : sums)
            for (std::size_t lane = 0; lane < lanes; ++lane) total += sum[lane];
        return static_cast<std::uint64_t>(total);
    };
    const std::size_t jobs = std::size_t{200} * threads;
    double best = 0;
    for (int attempt = 0; attempt < 4; ++attempt)
        best = std::max(best, double(2 * jobs * steps * chains * lanes) /
                                  time_jobs(threads, jobs, multiply_add));
    return best;
}

}  // namespace

int main(int argc, char** argv) {
    const int threads = argc == 2 ? std::atoi(argv[1]) : 0;
    if (threads < 1) {
        std::cerr << "Usage: probe THREADS\n";
        return 2;
    }
    // The spare page keeps the last prefetches inside the buffer.
    constexpr std::size_t bytes = chunk_count * chunk_bytes + huge_page_bytes;
    const std::unique_ptr<char, void (*)(void*)> buffer(
        static_cast<char*>(std::aligned_alloc(huge_page_bytes, bytes)), std::free);
    if (!buffer) {
        std::cerr << "The probe could not allocate its buffer of " << bytes << " bytes.\n";
        return 1;
    }
    madvise(buffer.get(), bytes, MADV_HUGEPAGE);
    std::memset(buffer.get(), 1, bytes);

    for (std::string line; std::getline(std::cin, line);)
        std::cout << (line == "fma" ? fma_peak(threads) : bandwidth(threads, buffer.get()))
                  << std::endl;
}
