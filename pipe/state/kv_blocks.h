#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "kernels/abi/pages.h"
#include "model/tokenizer/token.h"

namespace coild::pipe {

using BlockId = std::uint32_t;

/// Names a prefix: some whole blocks of tokens from a task's start. 0 is the empty prefix, and no
/// other value is ever used twice.
using PrefixId = std::uint64_t;

/// Identifies the content of a block. Keys are compared in full, so there is no hash to collide.
struct BlockKey {
    PrefixId before = 0;
    std::array<model::Token, kernels::kv_block_tokens> tokens{};
    // Only the first block of a prefix needs these.
    std::string salt;
    std::uint64_t version = 0;
    std::uint32_t adapter = 0;

    bool operator<(const BlockKey& other) const {
        return std::tie(before, tokens, salt, version, adapter) <
               std::tie(other.before, other.tokens, other.salt, other.version, other.adapter);
    }
};

inline std::size_t blocks_for(std::size_t positions) {
    return (positions + kernels::kv_block_tokens - 1) / kernels::kv_block_tokens;
}

/// The allocator of the KV cache's blocks, with the prefix cache. A published block that nobody
/// holds stays cached until its memory is needed, and the least recently used is evicted first.
class KvBlocks {
public:
    struct Hit {
        BlockId block;
        PrefixId prefix;
    };

    explicit KvBlocks(std::uint32_t count);

    /// Throws std::logic_error if available() is 0.
    BlockId allocate();

    /// Adds blocks to `table` until it has room for `positions`. Returns false if they run out.
    bool extend(std::vector<BlockId>& table, std::uint32_t positions);

    bool has(const BlockKey& key) const { return published_.contains(key); }

    /// Looks without taking a share.
    std::optional<Hit> find(const BlockKey& key) const;

    /// Takes a share in the published block with this key, if there is one.
    std::optional<Hit> share(const BlockKey& key);

    void release(BlockId block);

    /// Offers a full block to later tasks, and returns the prefix that ends with it.
    PrefixId publish(BlockId block, BlockKey key);

    /// Takes a block that is held out of the prefix cache, if it is there.
    void withdraw(BlockId block);

    /// Empties the prefix cache. Blocks that are held stay with their holders.
    void clear_cache();

    std::uint32_t count() const { return static_cast<std::uint32_t>(blocks_.size()); }
    std::uint32_t cached() const { return static_cast<std::uint32_t>(idle_.size()); }
    std::uint32_t available() const { return static_cast<std::uint32_t>(free_.size()) + cached(); }

private:
    using Published = std::map<BlockKey, Hit>;
    struct Block {
        std::uint32_t holders = 0;
        std::optional<Published::iterator> entry;
        std::list<BlockId>::iterator idle_entry;
    };

    std::vector<Block> blocks_;
    std::vector<BlockId> free_;  // A stack, so that memory already touched is used first.
    std::list<BlockId> idle_;    // Published and not held, oldest first.
    Published published_;
    PrefixId last_prefix_ = 0;
};

}  // namespace coild::pipe
