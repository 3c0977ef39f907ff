// What the tests of replies and of templates' syntaxes share.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "model/chat/reply_reader.h"
#include "tests/catch.h"

namespace coild::tests {

struct WholeReply {
    std::string thought, content;
    std::vector<std::string> calls;  ///< Each a name, a space and the arguments.

    bool operator==(const WholeReply&) const = default;
};

inline std::ostream& operator<<(std::ostream& out, const WholeReply& reply) {
    return out << nlohmann::json{reply.thought, reply.content, reply.calls};
}

inline WholeReply read_pieces(const model::ReplyRules& rules,
                              const std::vector<std::string>& pieces) {
    model::ReplyReader reader(rules);
    WholeReply reply;
    for (const std::string& piece : pieces) {
        const model::ReplyDelta delta = reader.read(piece, &piece == &pieces.back());
        reply.thought += delta.thought;
        reply.content += delta.content;
        for (const auto& call : delta.calls) {
            if (!call.name.empty()) reply.calls.push_back(call.name + ' ');
            reply.calls.at(call.index) += call.arguments;
        }
    }
    return reply;
}

inline std::vector<std::string> single_bytes(std::string_view text) {
    std::vector<std::string> pieces;
    for (const char byte : text) pieces.emplace_back(1, byte);
    pieces.emplace_back();
    return pieces;
}

/// `f` has a string `s`, an integer `n` and a flag `b`. `fg` takes nothing.
inline model::CallRules sample_call_rules(
    const model::CallSyntax& syntax, model::CallRules::Mode mode = model::CallRules::Mode::loose) {
    const std::vector<model::Tool> tools{
        {"f",
         R"({"type":"object","required":["n","s"],"properties":{"b":{"type":"boolean"},"n":{"type":"integer"},"s":{"type":"string"}}})",
         true},
        {"fg", R"({"type":"object","additionalProperties":false})", true}};
    return {tools, mode, true, syntax, syntax.openings()};
}

}  // namespace coild::tests
