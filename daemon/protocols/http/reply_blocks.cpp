#include "daemon/protocols/http/reply_blocks.h"

namespace coild::daemon::http {

BlockReply collect_blocks(Generation& generation, const BlockEvents* events,
                          const pipe::Yield& yield) {
    BlockReply reply;
    std::vector<Block>& blocks = reply.blocks;
    const auto begin = [&](Block::Kind kind, const ToolCall& call = {}) {
        if (events != nullptr && !blocks.empty()) events->end(blocks.back(), false);
        blocks.push_back({kind, blocks.size(), "", call.id, call.name});
        if (events != nullptr) events->begin(blocks.back());
    };
    const auto grow = [&](Block::Kind kind, const std::string& delta) {
        if (delta.empty()) return;
        if (blocks.empty() || blocks.back().kind != kind) begin(kind);
        blocks.back().text += delta;
        if (events != nullptr) events->grow(blocks.back(), delta);
    };
    while (!generation.done()) {
        for (const Piece& piece : generation.next(yield)) {
            grow(Block::Kind::thought, piece.thought);
            grow(Block::Kind::text, piece.text);
            for (const ToolCall& call : piece.tool_calls) {
                if (!call.id.empty()) begin(Block::Kind::call, call);
                grow(Block::Kind::call, call.arguments);
            }
            reply.finish = piece.finish;
            reply.stop_string = piece.stop_string;
        }
    }
    if (blocks.empty()) begin(Block::Kind::text);
    if (events != nullptr) events->end(blocks.back(), reply.finish == FinishReason::length);
    return reply;
}

}  // namespace coild::daemon::http
