#include "pipe/device/completion_signal.h"

#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "pipe/device/device.h"
#include "pipe/device/discovery.h"
#include "tests/catch.h"

namespace coild::tests {
namespace {

using namespace pipe;
using namespace std::chrono_literals;

TEST_CASE("A completion signal fires when its event ends, and an event may outlive it") {
    const Device device(find_devices("", 0).front(), std::nullopt);
    cl::UserEvent first(device.context()), second(device.context());
    boost::asio::io_context io;
    {
        CompletionSignal completions(io.get_executor());
        const CompletionSignal::Ticket ticket = completions.signal_after(first);
        const CompletionSignal::Ticket later = completions.signal_after(second);
        std::vector<bool> completed;
        pipe::spawn(io.get_executor(), [&](const Yield& yield) {
            completed.push_back(completions.wait(ticket, 1ms, yield));
            first.setStatus(CL_COMPLETE);
            completed.push_back(completions.wait(ticket, 1h, yield));
            completed.push_back(completions.wait(later, 1ms, yield));
        });
        io.run();
        CHECK(completed == std::vector{false, true, false});
    }
    second.setStatus(CL_COMPLETE);
    io.restart();
    CHECK(io.poll() == 0);
}

TEST_CASE("A completion that overtakes an earlier one is not taken back") {
    const Device device(find_devices("", 0).front(), std::nullopt);
    cl::UserEvent first(device.context()), second(device.context());
    first.setStatus(CL_COMPLETE);
    // With one thread, what a handler posts is queued only when the handler ends.
    boost::asio::io_context io(1);
    CompletionSignal completions(io.get_executor());
    CompletionSignal::Ticket later = 0;
    post(io, [&] {
        completions.signal_after(first);
        later = completions.signal_after(second);
        second.setStatus(CL_COMPLETE);
        std::this_thread::sleep_for(100ms);
    });
    io.run();
    io.restart();
    bool completed = false;
    pipe::spawn(io.get_executor(),
                [&](const Yield& yield) { completed = completions.wait(later, 10s, yield); });
    io.run();
    CHECK(completed);
}

}  // namespace
}  // namespace coild::tests
