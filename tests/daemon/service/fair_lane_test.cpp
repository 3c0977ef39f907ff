#include "daemon/service/fair_lane.h"

#include <string>

#include <boost/asio/io_context.hpp>

#include "tests/catch.h"

namespace coild::daemon {
namespace {

/// Its jobs run on the test's own thread, after all of them have been queued.
struct LaneRig {
    boost::asio::io_context io;
    FairLane lane{io.get_executor()};
    std::list<RequestHandle> handles;
    std::string order;

    void queue(
        pipe::SenderId sender, pipe::ClientId client, char name,
        const FairLane::Job& also = [] {}) {
        RequestHandle& handle = handles.emplace_back(io.get_executor(), client, sender);
        pipe::spawn(io.get_executor(), [this, &handle, name, also](const pipe::Yield& yield) {
            const auto job = [&] {
                order += name;
                also();
            };
            lane.run({&handle, 10, true}, job, yield);
        });
    }
};

TEST_CASE("Senders take turns on a lane, and so do the connections of one sender") {
    LaneRig rig;
    for (const char name : {'a', 'b', 'c'}) rig.queue(1, 1, name);
    for (const char name : {'m', 'n'}) rig.queue(1, 2, name);
    for (const char name : {'x', 'y'}) rig.queue(2, 3, name);
    rig.io.run();
    CHECK(rig.order == "axmybnc");
}

TEST_CASE("A cancelled job leaves its lane without running, and its bytes go with it") {
    LaneRig rig;
    std::size_t bytes_before = 0, bytes_after = 0;
    rig.queue(1, 1, 'a', [&] {
        bytes_before = rig.lane.bytes_of(2);
        rig.handles.back().cancel();
    });
    rig.queue(2, 2, 'b', [&] { bytes_after = rig.lane.bytes_of(2); });
    rig.queue(2, 3, 'c');
    rig.io.run();
    CHECK(rig.order == "ab");
    CHECK(bytes_before == 20);
    CHECK(bytes_after == 10);
    CHECK(rig.lane.bytes_of(2) == 0);
}

}  // namespace
}  // namespace coild::daemon
