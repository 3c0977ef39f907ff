// A reply as a list of blocks that each begin, grow and end, which is how OpenAI's Responses and
// Anthropic's Messages show one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "daemon/service/generation.h"

namespace coild::daemon::http {

struct Block {
    enum class Kind { thought, text, call };

    Kind kind;
    std::size_t index;
    std::string text;  ///< For a call, its arguments.
    std::string call_id, name;
};

struct BlockReply {
    std::vector<Block> blocks;
    FinishReason finish = FinishReason::none;
    std::string stop_string;
};

struct BlockEvents {
    std::function<void(const Block&)> begin;
    std::function<void(const Block&, const std::string& delta)> grow;
    std::function<void(const Block&, bool is_cut_short)> end;
};

/// Runs a generation of one choice to its end. `events` may be null. Throws RequestError.
BlockReply collect_blocks(Generation& generation, const BlockEvents* events,
                          const pipe::Yield& yield);

}  // namespace coild::daemon::http
