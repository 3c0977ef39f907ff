#include "pipe/device/memory.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "pipe/device/discovery.h"
#include "pipe/device/pair.h"
#include "pipe/device/transfer.h"
#include "tests/catch.h"

namespace coild::tests {
namespace {

using namespace pipe;
using Ints = std::vector<int>;

Device open_device(const char* storage) {
    return {find_devices("", 0).front(), parse_storage(storage)};
}

/// Reads with OpenCL alone, so that the code under test is not its own witness.
template <typename T>
std::vector<T> peek(DevicePtr<T> range) {
    std::vector<T> values(range.size());
    range.allocation()->device->queue().enqueueReadBuffer(range.allocation()->buffer, CL_TRUE,
                                                          range.offset_bytes(),
                                                          range.size() * sizeof(T), values.data());
    return values;
}

Ints to_vector(std::span<const int> values) {
    return {values.begin(), values.end()};
}

TEST_CASE("Owners of memory move, and pointers into them stay valid") {
    STATIC_REQUIRE_FALSE(std::is_copy_constructible_v<DeviceMemory>);
    STATIC_REQUIRE_FALSE(std::is_copy_constructible_v<PinnedMemory>);
    const Device device = open_device(GENERATE("shared", "private", "managed"));
    DeviceMemory first(device, 13), second(device, 100, DeviceMemory::Use::dense);
    const DevicePtr<int> pointer(first);
    second = std::move(first);
    CHECK(second.bytes() == 13);
    CHECK(pointer == DevicePtr<int>(second));
    CHECK(pointer.host().size() == (device.storage() == Storage::private_ ? 0 : 3));
    fill(pointer, 7);
    CHECK(peek(pointer) == Ints{7, 7, 7});

    PinnedMemory pinned(device, 13), other(device, 100);
    const std::span<int> values = pinned.as<int>();
    other = std::move(pinned);
    CHECK(other.as<int>().data() == values.data());
    copy(values, pointer);
    CHECK(to_vector(values) == Ints{7, 7, 7});
}

TEST_CASE("Memory may be dropped while a queued command still uses it") {
    const Device device = open_device(GENERATE("shared", "private", "managed"));
    const DeviceMemory kept(device, 4 * sizeof(int));
    cl::UserEvent gate(device.context());
    const Events gates{gate};
    device.queue().enqueueBarrierWithWaitList(&gates);
    Events events;
    {
        const DeviceMemory dropped(device, kept.bytes());
        fill(DevicePtr<int>(dropped), 5, &events);
        copy(DevicePtr<int>(kept), DevicePtr<int>(dropped), &events);
    }
    gate.setStatus(CL_COMPLETE);
    CHECK(peek(DevicePtr<int>(kept)) == Ints{5, 5, 5, 5});
}

TEST_CASE("Empty memory is valid, and copying or filling it enqueues nothing") {
    const Device device = open_device(GENERATE("shared", "private", "managed"));
    const DeviceMemory memory(device, 0);
    const DevicePtr<int> none(memory);
    const std::span<int> nothing = PinnedMemory(device, 0).as<int>();
    Events events;
    fill(none, 1, &events);
    copy(none, nothing, &events);
    copy(nothing, none, &events);
    copy(none, none, &events);
    CHECK(events.empty());
    CHECK(Pair<int>(device, 0).host().empty());
}

TEST_CASE("An aligned host range is wrapped in place, on shared storage only") {
    alignas(65536) static std::array<int, 1024> values;
    const std::span<std::byte> range = bytes_of(std::span(values));
    std::iota(values.begin(), values.end(), 0);
    const Device device = open_device("shared");
    const DeviceMemory memory(device, range);
    const DevicePtr<int> pointer(memory);
    CHECK(pointer.host().data() == values.data());
    CHECK(peek(pointer) == to_vector(values));
    fill((pointer + 1).first(2), -1);
    copy(pointer.host(), pointer);
    CHECK(to_vector(std::span(values).first(4)) == Ints{0, -1, -1, 3});

    CHECK(DeviceMemory(device, range.first(0)).bytes() == 0);
    CHECK_THROWS_WITH(DeviceMemory(device, range.subspan(4)), mentions("page-aligned"));
    for (const char* storage : {"private", "managed"})
        CHECK_THROWS_WITH(DeviceMemory(open_device(storage), range), mentions("shared storage"));
}

TEST_CASE("Device pointers add, subtract, compare and keep to their length") {
    const Device device = open_device(GENERATE("shared", "private", "managed"));
    const DeviceMemory memory(device, 42), elsewhere(device, 42);
    const DevicePtr<int> start(memory), other(elsewhere), middle = start + 4;
    CHECK(start.size() == 10);
    CHECK(middle.size() == 6);
    CHECK(middle.offset_bytes() == 16);
    CHECK(middle - start == 4);
    CHECK(start - middle == -4);
    CHECK(start < middle);
    CHECK(middle == (start + 1 + 3).first(1));
    CHECK(start != other);
    CHECK((start < other) != (other < start));
    CHECK((start + 10).size() == 0);
    CHECK(middle.as<double>().size() == 3);

    CHECK_THROWS_WITH(start + 11, mentions("10 elements, not 11"));
    CHECK_THROWS_AS(start + SIZE_MAX, std::out_of_range);
    CHECK_THROWS_AS(middle.first(2).first(3), std::out_of_range);
    CHECK_THROWS_AS(start - other, std::out_of_range);
    CHECK_THROWS_AS((start + 1).as<double>(), std::out_of_range);

    Ints seven(7);
    CHECK_THROWS_AS(copy(middle, std::span(seven)), std::out_of_range);
    CHECK_THROWS_AS(copy(std::span(seven), start), std::out_of_range);
    CHECK_THROWS_AS(copy(middle, other), std::out_of_range);
    CHECK_THROWS_AS(copy(std::span(seven).first(2), std::span(seven)), std::out_of_range);
}

TEST_CASE("A copy goes in all four directions, and touches nothing beside its range") {
    const Device device = open_device(GENERATE("shared", "private", "managed"));
    const bool blocking = GENERATE(true, false);
    // Staging goes 4 MiB at a time, which is no whole number of these elements.
    using Element = std::array<std::uint8_t, 3>;
    const std::size_t count = GENERATE(1, 1001, 3'000'001);
    CAPTURE(storage_name(device.storage()), blocking, count);

    const std::size_t bytes = (count + 2) * sizeof(Element);
    std::string sent(bytes, 0), back(bytes, '-'), moved(bytes, '-');
    for (std::size_t i = 0; i < bytes; i += 251) sent[i] = static_cast<char>(i / 251 % 255 + 1);
    const auto inside = [&](std::string& text) {
        return std::span(reinterpret_cast<Element*>(text.data()) + 1, count);
    };
    const DeviceMemory first(device, bytes), second(device, bytes);
    fill(DevicePtr<char>(second), '-');
    const auto there = DevicePtr<Element>(first).first(count);
    const auto beyond = (DevicePtr<Element>(second) + 1).first(count);

    Events events;
    Events* const queue = blocking ? nullptr : &events;
    copy(there, inside(sent), queue);
    copy(beyond, there, queue);
    copy(inside(back), beyond, queue);
    if (!blocking) cl::Event::waitForEvents(events);
    copy(inside(moved), inside(back), queue);

    const std::string expected = "---" + sent.substr(3, bytes - 6) + "---";
    CHECK(std::memcmp(peek(DevicePtr<char>(second)).data(), expected.data(), bytes) == 0);
    CHECK(std::memcmp(moved.data(), expected.data(), bytes) == 0);
}

TEST_CASE("An asynchronous copy or fill returns before the device has got to it") {
    const Device device = open_device(GENERATE("shared", "private", "managed"));
    const DeviceMemory memory(device, 6 * sizeof(int));
    const DevicePtr<int> pointer(memory);
    Ints sent{1, 2}, back(6);
    cl::UserEvent gate(device.context());
    const Events gates{gate};
    device.queue().enqueueBarrierWithWaitList(&gates);
    Events events;
    fill(pointer.as<std::array<int, 3>>(), {7, 8, 9}, &events);
    copy(pointer, std::span(sent), &events);
    copy(pointer + 4, pointer.first(1), &events);
    copy(std::span(back), pointer, &events);
    CHECK(back == Ints(6));
    gate.setStatus(CL_COMPLETE);
    events.back().wait();
    CHECK(back == Ints{1, 2, 9, 7, 1, 9});
}

template <std::size_t size>
void check_fill(const Device& device, std::size_t offset, std::size_t count, bool blocking) {
    CAPTURE(storage_name(device.storage()), size, offset, count, blocking);
    std::array<char, size> value{};
    for (std::size_t i = 0; i < size; i++) value[i] = static_cast<char>(i + 1);
    std::vector<char> expected(offset + count * size + 5, '-');
    const DeviceMemory memory(device, expected.size());
    const DevicePtr<char> all(memory);
    copy(all, std::span(expected));
    Events events;
    fill((all + offset).as<decltype(value)>().first(count), value, blocking ? nullptr : &events);
    for (std::size_t i = 0; i < count; i++) std::ranges::copy(value, &expected[offset + i * size]);
    CHECK(peek(all) == expected);
}

TEST_CASE("A fill takes an element of any size at any offset") {
    const Device device = open_device(GENERATE("shared", "private", "managed"));
    const bool blocking = GENERATE(true, false);
    for (const auto& [offset, count] : {std::pair(0, 1), {1, 2}, {256, 37}}) {
        check_fill<1>(device, offset, count, blocking);
        check_fill<3>(device, offset, count, blocking);
        check_fill<8>(device, offset, count, blocking);
        check_fill<12>(device, offset, count, blocking);
        check_fill<128>(device, offset, count, blocking);
    }
    check_fill<256>(device, 0, 5, blocking);
}

TEST_CASE("A pair's sides are sent, fetched, reset and resized together") {
    const Device device = open_device(GENERATE("shared", "private", "managed"));
    Pair<int> pair(device, 4);
    std::ranges::fill(pair.modify(1, 2), 5);
    pair.send();
    CHECK(peek(pair.device()) == Ints{0, 5, 5, 0});

    fill(pair.device() + 2, 9);
    Events events;
    const std::span<const int> fetched = pair.fetch(2, 2, &events);
    cl::Event::waitForEvents(events);
    CHECK(to_vector(fetched) == Ints{9, 9});
    CHECK_THROWS_AS(pair.modify(3, 2), std::out_of_range);
    CHECK_THROWS_AS(pair.fetch(5, 0), std::out_of_range);

    pair.modify(3, 1)[0] = 1;
    const std::size_t size = GENERATE(2, 4, 5000);
    size == 4 ? pair.reset() : pair.resize(size);
    events.clear();
    pair.send(&events);
    CHECK(events.empty());
    CHECK(to_vector(pair.host()) == Ints(size));
    CHECK(peek(pair.device()) == Ints(size));
}

TEST_CASE("Only the modified ranges of a pair travel, and only when they are sent") {
    const Device device = open_device(GENERATE("private", "managed"));
    Pair<int> pair(device, 6);
    fill(pair.device(), 9);
    pair.modify(0, 1)[0] = 1;
    pair.forget_changes();
    for (const int i : {1, 2, 4}) pair.modify(i, 1)[0] = i;

    // Looking at the device's side must not undo what the host has yet to send.
    Ints seen(6);
    copy(std::span(seen), pair.device());
    CHECK(seen == Ints(6, 9));

    Events events;
    pair.send(&events);
    CHECK(events.size() == 2);  // Neighbours travel together.
    CHECK(peek(pair.device()) == Ints{9, 1, 2, 9, 4, 9});
    pair.fetch(5, 1);
    CHECK(to_vector(pair.host()) == Ints{1, 1, 2, 0, 4, 9});
}

}  // namespace
}  // namespace coild::tests
