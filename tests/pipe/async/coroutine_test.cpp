#include "pipe/async/coroutine.h"

#include <array>
#include <stdexcept>
#include <string>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "tests/catch.h"

namespace coild::tests {
namespace {

using namespace pipe;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Leaves frames with arrays behind, which AddressSanitizer must learn to have been unwound.
void throw_from_depth(int depth, const Yield& yield) {
    std::array<volatile char, 200> frame{};
    boost::asio::post(yield.get_executor(), yield);
    if (depth == 0) throw std::runtime_error("from below");
    throw_from_depth(depth - 1, yield);
    frame[0] = 1;
}

void write_over_the_stack() {
    std::array<volatile char, 32 << 10> bytes;
    for (volatile char& byte : bytes) byte = 1;
}

TEST_CASE(
    "A coroutine catches an exception thrown deep in its stack, and goes on using the stack") {
    boost::asio::io_context io;
    int caught = 0;
    for (int coroutine = 0; coroutine < 3; coroutine++) {
        pipe::spawn(io.get_executor(), [&](const Yield& yield) {
            try {
                throw_from_depth(10, yield);
            } catch (const std::runtime_error&) {
                caught++;
            }
            write_over_the_stack();
        });
    }
    io.run();
    CHECK(caught == 3);
}

TEST_CASE("An exception that escapes a coroutine leaves run") {
    boost::asio::io_context io;
    pipe::spawn(io.get_executor(), [](const Yield& yield) { throw_from_depth(10, yield); });
    CHECK_THROWS_WITH(io.run(), "from below");
    write_over_the_stack();
}

TEST_CASE("A coroutine that is still waiting is unwound with its executor") {
    const auto held = std::make_shared<int>();
    {
        boost::asio::io_context io;
        Signal never(io.get_executor());
        pipe::spawn(io.get_executor(), [&](const Yield& yield) {
            const std::vector holders{held};
            never.wait(yield);
        });
        io.poll();
        CHECK(held.use_count() == 2);
    }
    CHECK(held.use_count() == 1);
}

TEST_CASE("A notification wakes everyone who is waiting, and nobody who comes later") {
    boost::asio::io_context io;
    Signal signal(io.get_executor());
    signal.notify();
    int woken = 0;
    pipe::spawn(io.get_executor(), [&](const Yield& yield) {
        for (int i = 0; i < 2; i++, woken++) signal.wait(yield);
    });
    pipe::spawn(io.get_executor(), [&](const Yield& yield) {
        woken += signal.wait_until(Clock::now() + 1h, yield) ? 1 : 0;
    });
    io.poll();
    CHECK(woken == 0);
    signal.notify();
    io.poll();
    CHECK(woken == 2);
    signal.notify();
    io.run();
    CHECK(woken == 3);
}

TEST_CASE("A wait that runs out of time disturbs no other, and leaves no work behind") {
    boost::asio::io_context io;
    Signal signal(io.get_executor());
    std::string log;
    pipe::spawn(io.get_executor(), [&](const Yield& yield) {
        signal.wait(yield);
        log += "woken ";
    });
    pipe::spawn(io.get_executor(), [&](const Yield& yield) {
        for (const auto delay : {-1ms, 2ms})
            log += signal.wait_until(Clock::now() + delay, yield) ? "early " : "late ";
        signal.notify();
        log += signal.wait_until(Clock::now() + 2ms, yield) ? "early" : "late";
    });
    io.run();
    CHECK(log == "late late woken late");
}

}  // namespace
}  // namespace coild::tests
