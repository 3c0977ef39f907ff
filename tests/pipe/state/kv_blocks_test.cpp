#include "pipe/state/kv_blocks.h"

#include <algorithm>
#include <random>

#include "tests/catch.h"

namespace coild::tests {
namespace {

using namespace pipe;

TEST_CASE("Blocks are held, shared and evicted as plain lists say they should be") {
    for (std::uint32_t seed = 0; seed < 50; seed++) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        const std::uint32_t count = 1 + seed % 7;
        KvBlocks blocks(count);
        std::vector<BlockId> shares, idle;  // One entry for each holder; oldest first.
        std::map<BlockId, int> published;
        const auto holding = [&](int content) {
            return std::ranges::find(published, content, &decltype(published)::value_type::second);
        };
        const auto unheld = [&] {
            std::uint32_t total = 0;
            for (BlockId id = 0; id < count; id++) total += std::ranges::count(shares, id) == 0;
            return total;
        };

        for (int step = 0; step < 200; step++) {
            const int content = static_cast<int>(random() % 6);
            const BlockKey key{0, {content}, {}};
            const auto action = random() % 40;
            if (action < 10 && unheld() != 0) {
                const bool evicts = unheld() == idle.size();
                const BlockId id = blocks.allocate();
                REQUIRE(std::ranges::count(shares, id) == 0);
                REQUIRE((evicts ? id == idle.front() : !published.contains(id)));
                std::erase(idle, id);
                published.erase(id);
                shares.push_back(id);
                blocks.publish(id, key);
                const auto twin = holding(content);
                if (twin != published.end() && std::erase(idle, twin->first) != 0)
                    published.erase(twin);
                if (holding(content) == published.end()) published[id] = content;
            } else if (action < 18) {
                const auto hit = blocks.share(key);
                REQUIRE(hit.has_value() == (holding(content) != published.end()));
                if (!hit) continue;
                REQUIRE(hit->block == holding(content)->first);
                std::erase(idle, hit->block);
                shares.push_back(hit->block);
            } else if (action < 39 && !shares.empty()) {
                std::swap(shares[random() % shares.size()], shares.back());
                const BlockId id = shares.back();
                shares.pop_back();
                blocks.release(id);
                if (published.contains(id) && std::ranges::count(shares, id) == 0)
                    idle.push_back(id);
            } else if (action == 39) {
                blocks.clear_cache();
                published.clear();
                idle.clear();
            }
            REQUIRE((blocks.available() == unheld() && blocks.cached() == idle.size()));
        }
    }
}

TEST_CASE("A block is not found after a prefix that was evicted and computed anew") {
    KvBlocks blocks(2);
    const BlockId first = blocks.allocate(), second = blocks.allocate();
    const PrefixId old_prefix = blocks.publish(first, {0, {1}, {}});
    blocks.publish(second, {old_prefix, {2}, {}});
    blocks.release(first);
    const PrefixId new_prefix = blocks.publish(blocks.allocate(), {0, {9}, {}});
    CHECK_FALSE(blocks.share({new_prefix, {2}, {}}));
}

TEST_CASE("Taking a block that is not there, or releasing one twice, is refused") {
    KvBlocks blocks(1);
    const BlockId id = blocks.allocate();
    CHECK_THROWS_AS(blocks.allocate(), std::logic_error);
    blocks.release(id);
    CHECK_THROWS_AS(blocks.release(id), std::logic_error);
}

}  // namespace
}  // namespace coild::tests
