#include "pipe/async/worker_pool.h"

#include <sys/resource.h>

#include <algorithm>
#include <deque>
#include <latch>
#include <stdexcept>
#include <string>
#include <thread>

#include <boost/asio/io_context.hpp>

#include "tests/catch.h"

namespace coild::tests {
namespace {

using namespace pipe;

void run_coroutine(const std::function<void(Yield)>& body) {
    boost::asio::io_context io;
    pipe::spawn(io.get_executor(), body);
    io.run();
}

TEST_CASE("Other coroutines run while one waits for a job, and it gets what the job throws") {
    WorkerPool workers(1);
    std::latch other_ran(1);
    const auto job = [&] {
        other_ran.wait();
        throw std::runtime_error("from a worker");
    };
    const auto body = [&](const Yield& yield) {
        boost::asio::post(yield.get_executor(), [&] { other_ran.count_down(); });
        workers.run(job, yield);
    };
    CHECK_THROWS_WITH(run_coroutine(body), "from a worker");
}

TEST_CASE("A long job holds up only its own strand, where a job that waits can be dropped") {
    WorkerPool workers(1);
    const Lane busy = workers.make_strand(), other = workers.make_strand();
    std::latch begun(1), release(1);
    std::string log;
    run_coroutine([&](const Yield& yield) {
        const auto slow = [&] {
            begun.count_down();
            release.wait();
            log += "slow ";
        };
        bool told = false;
        AsyncJob first(busy, slow, yield.get_executor(), [&] { told = true; });
        AsyncJob dropped(
            busy, [&] { log += "dropped "; }, yield.get_executor());
        AsyncJob last(
            busy, [&] { log += "last"; }, yield.get_executor());
        begun.wait();
        WorkerPool::run(
            other, [&] { log += "quick "; }, yield);
        CHECK_FALSE(first.drop());
        CHECK(dropped.drop());
        CHECK_FALSE(told);
        release.count_down();
        first.wait(yield);
        last.wait(yield);
        CHECK(told);
    });
    CHECK(log == "quick slow last");
}

TEST_CASE("Jobs that wait for jobs finish even when they occupy every thread") {
    WorkerPool workers(1);
    std::latch all_busy(static_cast<std::ptrdiff_t>(workers.threads()));
    std::deque<Job<int>> outer;
    for (std::size_t i = 0; i < workers.threads(); i++) {
        outer.emplace_back(workers.lane(), [&] {
            all_busy.arrive_and_wait();
            return workers.start([] { return 7; }).get();
        });
    }
    all_busy.wait();
    for (Job<int>& job : outer) CHECK(job.get() == 7);
}

TEST_CASE("Destroying a job that has begun waits for it") {
    WorkerPool workers(1);
    std::latch begun(1);
    bool ended = false;
    {
        const Job<void> job = workers.start([&] {
            begun.count_down();
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
            ended = true;
        });
        begun.wait();
    }
    CHECK(ended);
}

TEST_CASE("A parallel loop visits each index once, and reports the first failure") {
    WorkerPool workers(4);
    std::vector<int> visits(100);
    workers.for_each(visits.size(), [&](std::size_t index) { visits[index]++; });
    CHECK(std::ranges::count(visits, 1) == 100);

    const auto fail_from_40 = [](std::size_t index) {
        if (index >= 40) throw std::runtime_error(std::to_string(index));
    };
    CHECK_THROWS_WITH(workers.for_each(100, fail_from_40), "40");
}

TEST_CASE("Only background jobs run at a lower priority") {
    const int usual = getpriority(PRIO_PROCESS, 0);  // On Linux, that of the calling thread.
    WorkerPool workers(1);
    int background = 0, pooled = 0;
    run_coroutine([&](const Yield& yield) {
        WorkerPool::run(
            workers.background(), [&] { background = getpriority(PRIO_PROCESS, 0); }, yield);
        workers.run([&] { pooled = getpriority(PRIO_PROCESS, 0); }, yield);
    });
    CHECK(background == std::min(usual + 7, 19));
    CHECK(pooled == usual);
}

}  // namespace
}  // namespace coild::tests
