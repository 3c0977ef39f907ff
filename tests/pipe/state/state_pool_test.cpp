#include "pipe/state/state_pool.h"

#include <algorithm>
#include <numeric>

#include "tests/catch.h"

namespace coild::tests {
namespace {

using namespace pipe;

static_assert(kernels::kv_block_tokens == 16, "The lengths in these tests assume it.");

std::vector<Token> counting_tokens(std::size_t count) {
    std::vector<Token> tokens(count);
    std::iota(tokens.begin(), tokens.end(), 0);
    return tokens;
}

/// Takes a task through its whole life in slot 0, which leaves its prefix in the cache.
void cache_prefix(StatePool& state, const std::vector<Token>& tokens,
                  const CacheScope& scope = {}) {
    state.share(0, scope, {});
    REQUIRE(state.admit(0, tokens.size(), 0));
    state.publish(0, tokens);
    state.release(0);
}

PipelineStats usage_of(const StatePool& state) {
    PipelineStats stats;
    state.report(stats);
    return stats;
}

TEST_CASE("A task shares the whole blocks that it has in common with a published prefix") {
    StatePool state({.slots = 2, .kv_blocks = 8});
    cache_prefix(state, counting_tokens(40));
    std::vector<Token> tokens = counting_tokens(50);

    SharedPrefix prefix = state.share(1, {}, tokens);
    CHECK((prefix.length == 32 && prefix.next_length == 48U));
    CHECK(state.published(1) == 32);
    state.release(1);

    prefix = state.share(1, {}, std::span(tokens).first(47));
    CHECK((prefix.length == 32 && !prefix.next_length));
    state.release(1);

    tokens[31] = -1;
    CHECK(state.share(1, {}, tokens).length == 16);
}

TEST_CASE("State is shared only under the same salt and version") {
    StatePool state({.slots = 1, .kv_blocks = 8});
    const std::vector<Token> tokens = counting_tokens(32);
    cache_prefix(state, tokens, {"salt", 7});
    for (const CacheScope& other : {CacheScope{"", 7}, CacheScope{"salt", 8}}) {
        CHECK(state.share(0, other, tokens).length == 0);
        state.release(0);
    }
    CHECK(state.share(0, {"salt", 7}, tokens).length == 32);
}

TEST_CASE("Slots that share a prefix use its memory once, and own what follows it") {
    StatePool state({.slots = 2, .kv_blocks = 8});
    const std::vector<Token> tokens = counting_tokens(40);
    cache_prefix(state, tokens);
    for (const std::uint32_t slot : {0, 1}) {
        state.share(slot, {}, tokens);
        REQUIRE(state.admit(slot, 40, slot));
    }
    const auto first = state.take_changes(0).tables[0].blocks,
               second = state.take_changes(1).tables[0].blocks;
    CHECK(std::ranges::equal(first.first(2), second.first(2)));
    CHECK(first[2] != second[2]);
    CHECK(usage_of(state).kv_blocks_used == 4);

    state.release(0);
    CHECK(usage_of(state).kv_blocks_used == 3);
    state.release(1);
    CHECK((usage_of(state).kv_blocks_used == 0 && usage_of(state).kv_blocks_cached == 2));
}

TEST_CASE("A new task is admitted only if each running task can still grow") {
    StatePool state({.slots = 2, .kv_blocks = 4});
    CHECK((state.can_hold(64) && !state.can_hold(65)));
    REQUIRE(state.admit(0, 16, 0));
    CHECK(state.has_room_for_drafts(1));
    CHECK_FALSE(state.admit(1, 33, 1));
    CHECK(usage_of(state).kv_blocks_used == 1);
    CHECK(state.admit(1, 32, 1));
    CHECK_FALSE(state.has_room_for_drafts(2));
}

TEST_CASE("A reservation that falls short keeps its part, and is completed after a release") {
    StatePool state({.slots = 2, .kv_blocks = 4});
    REQUIRE((state.admit(0, 1, 0) && state.admit(1, 1, 1)));
    CHECK_FALSE(state.reserve(0, 64));
    CHECK_FALSE(state.reserve(1, 17));
    state.release(1);
    CHECK(state.reserve(0, 64));
}

TEST_CASE("The device is told of each block once, and of all of them when a slot is reused") {
    StatePool state({.slots = 1, .kv_blocks = 4});
    const auto new_blocks = [&] {
        const BlockTable table = state.take_changes(0).tables[kernels::table_full];
        return table.blocks.size() - table.known;
    };
    REQUIRE(state.admit(0, 20, 0));
    CHECK(new_blocks() == 2);
    REQUIRE(state.reserve(0, 32));
    CHECK(new_blocks() == 0);
    REQUIRE(state.reserve(0, 33));
    CHECK(new_blocks() == 1);
    state.release(0);
    REQUIRE(state.admit(0, 20, 0));
    CHECK(new_blocks() == 2);
}

TEST_CASE("A prefix that met a NaN leaves the cache, if a window could have hidden one in it") {
    const bool has_windows = GENERATE(false, true);
    StatePool state({.slots = 2, .kv_blocks = 4, .window = {has_windows ? 40U : 0U, 4}});
    const std::vector<Token> tokens = counting_tokens(48);
    cache_prefix(state, tokens);
    REQUIRE(state.share(0, {}, std::span(tokens).first(32)).length == 32);
    state.distrust(0);
    state.release(0);
    CHECK(state.share(1, {}, tokens).length == (has_windows ? 0 : 48));
    CHECK(state.reserve(1, 64));
}

TEST_CASE("A long prompt holds one window, and leaves in the cache only what lies near its end") {
    StatePool state({.slots = 2, .kv_blocks = 128, .window = {.positions = 64, .blocks = 40}});
    const std::vector<Token> tokens = counting_tokens(1000);
    state.share(0, {}, tokens);
    REQUIRE(state.admit(0, 1000, 0));
    state.expect(0, 1000, 1000);
    for (std::uint32_t position = 50; position <= 1000; position += 50) {
        REQUIRE(state.reserve(0, position));
        state.slide(0, position);
        CHECK(usage_of(state).window_blocks_used <= 8);
    }
    state.publish(0, tokens);
    state.release(0);

    const auto cached = [&](std::size_t length) {
        const std::uint32_t found = state.share(1, {}, std::span(tokens).first(length)).length;
        state.release(1);
        return found;
    };
    CHECK(cached(1000) == 992);
    CHECK(cached(940) == 928);
    CHECK(cached(500) == 0);
}

TEST_CASE("Memory is taken from the end of a cached prefix, and clearing the cache takes all") {
    StatePool state({.slots = 2, .kv_blocks = 3});
    const std::vector<Token> tokens = counting_tokens(48);
    cache_prefix(state, tokens);
    REQUIRE(state.admit(0, 1, 0));
    CHECK(state.share(1, {}, tokens).length == 32);

    state.clear_cache();
    CHECK(usage_of(state).kv_blocks_used == 3);
    state.release(1);
    CHECK(state.share(1, {}, tokens).length == 0);
}

}  // namespace
}  // namespace coild::tests
