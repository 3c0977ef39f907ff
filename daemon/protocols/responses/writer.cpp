#include "daemon/protocols/responses/writer.h"

#include <ctime>

#include "daemon/protocols/openai/body.h"
#include "daemon/protocols/responses/request.h"
#include "daemon/service/random.h"

namespace coild::daemon::responses {
namespace {

using http::Block;
using Kind = Block::Kind;

Json part_json(const Block& block) {
    if (block.kind == Kind::thought) return {{"type", "reasoning_text"}, {"text", block.text}};
    return {{"type", "output_text"},
            {"text", block.text},
            {"annotations", Json::array()},
            {"logprobs", Json::array()}};
}

/// The start of the names of the events about the block's text.
std::string text_event(const Block& block) {
    if (block.kind == Kind::call) return "response.function_call_arguments";
    return block.kind == Kind::thought ? "response.reasoning_text" : "response.output_text";
}

Json usage_json(const Usage& usage) {
    return {{"input_tokens", usage.prompt_tokens},
            {"input_tokens_details",
             {{"cached_tokens", usage.cached_tokens}, {"cache_write_tokens", 0}}},
            {"output_tokens", usage.completion_tokens},
            {"output_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}},
            {"total_tokens", usage.prompt_tokens + usage.completion_tokens}};
}

std::string numbered_event(const std::string& type, const Json& members, std::uint64_t& number) {
    Json data = reserved_object(8);
    data["type"] = type;
    data["sequence_number"] = number++;
    data.update(members);
    return http::event(to_line(data), type);
}

}  // namespace

Writer::Writer(const http::Exchange& exchange, Json echoed, const Summary& summary)
    : exchange_(exchange),
      summary_(summary),
      id_(random_id("resp", '_')),
      begun_(std::move(echoed)) {
    begun_.update({{"id", id_},
                   {"object", "response"},
                   {"created_at", std::time(nullptr)},
                   {"status", "in_progress"},
                   {"error", nullptr},
                   {"incomplete_details", nullptr},
                   {"output", Json::array()},
                   {"usage", nullptr},
                   {"seed", summary.prompts.front().seed}});
    openai::add_provenance(begun_, summary);
}

http::BlockEvents Writer::begin_stream() {
    // OpenAI's client raises an error for an event with an "error" member, and others look for the
    // failed response.
    const auto failure = [response = begun_,
                          number = next_event_](const RequestError& error) mutable {
        response["status"] = "failed";
        response["error"] = {{"code", "server_error"}, {"message", error.what()}};
        Json members = Json::parse(http::error_json(error));
        members.update({{"code", error.code.name}, {"message", error.what()}, {"param", nullptr}});
        const std::string first = numbered_event("error", members, *number);
        return first + numbered_event("response.failed", {{"response", response}}, *number);
    };
    exchange_.response.begin_events(exchange_.service.limits().http_ping, {failure});
    send("response.created", {{"response", begun_}});
    send("response.in_progress", {{"response", begun_}});

    const auto begin = [this](const Block& block) {
        send("response.output_item.added",
             {{"output_index", block.index}, {"item", item_json(block, "in_progress")}});
        if (block.kind != Kind::call)
            send_about(block, "response.content_part.added", {{"part", part_json(block)}});
    };
    const auto grow = [this](const Block& block, const std::string& delta) {
        send_about(block, text_event(block) + ".delta", {{"delta", delta}});
    };
    const auto end = [this](const Block& block, bool is_cut_short) {
        if (block.kind == Kind::call) {
            send_about(block, text_event(block) + ".done",
                       {{"name", block.name}, {"arguments", block.text}});
        } else {
            send_about(block, text_event(block) + ".done", {{"text", block.text}});
            send_about(block, "response.content_part.done", {{"part", part_json(block)}});
        }
        send("response.output_item.done",
             {{"output_index", block.index},
              {"item", item_json(block, is_cut_short ? "incomplete" : "completed")}});
    };
    return {begin, grow, end};
}

Json Writer::finished(const http::BlockReply& reply) const {
    const bool is_cut_short = reply.finish == FinishReason::length;
    Json response = begun_;
    response["status"] = is_cut_short ? "incomplete" : "completed";
    if (is_cut_short) response["incomplete_details"]["reason"] = "max_output_tokens";
    response["usage"] = usage_json(summary_.usage);
    for (const Block& block : reply.blocks)
        response["output"].push_back(item_json(
            block, is_cut_short && &block == &reply.blocks.back() ? "incomplete" : "completed"));
    return response;
}

void Writer::end_stream(const Json& response) {
    send("response." + response.at("status").get<std::string>(), {{"response", response}});
    exchange_.response.end();
}

std::string Writer::id_of(const Block& block) const {
    return item_id(block.kind == Kind::call      ? "fc"
                   : block.kind == Kind::thought ? "rs"
                                                 : "msg",
                   id_, block.index);
}

Json Writer::item_json(const Block& block, std::string_view status) const {
    Json item{{"id", id_of(block)}, {"status", status}};
    const Json content = status == "in_progress" ? Json::array() : Json::array({part_json(block)});
    if (block.kind == Kind::call)
        item.update({{"type", "function_call"},
                     {"call_id", block.call_id},
                     {"name", block.name},
                     {"arguments", block.text}});
    else if (block.kind == Kind::thought)
        item.update({{"type", "reasoning"}, {"summary", Json::array()}, {"content", content}});
    else
        item.update({{"type", "message"}, {"role", "assistant"}, {"content", content}});
    return item;
}

void Writer::send(const std::string& type, const Json& members) {
    exchange_.response.add_event(numbered_event(type, members, *next_event_));
}

void Writer::send_about(const Block& block, const std::string& type, Json members) {
    members["item_id"] = id_of(block);
    members["output_index"] = block.index;
    if (block.kind != Kind::call) members["content_index"] = 0;
    if (type.starts_with("response.output_text")) members["logprobs"] = Json::array();
    send(type, members);
}

}  // namespace coild::daemon::responses
