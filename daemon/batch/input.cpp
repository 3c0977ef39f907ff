#include "daemon/batch/input.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "daemon/schema/request_json.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"

namespace coild::daemon::batch {
namespace {

constexpr std::size_t max_id_bytes = 1024;

Type<Json> request_body() {
    return {"an object without \"stream\": true", Notation::json, [](const Json& value) {
                if (!value.is_object() || member_of(value, "stream") == true) reject(value);
                return Json();
            }};
}

void check_request(const Json& line) {
    std::string text;
    Json body;
    const auto urls = types::one_of({"/v1/chat/completions", "/v1/completions", "/v1/responses",
                                     "/v1/embeddings", "/v1/rerank"});
    read_request(
        {field("method", text, types::one_of({"POST"}), ""), required(field("url", text, urls, "")),
         required(field("body", body, request_body(), ""))},
        line, UnknownFields::ignore);
}

/// A hash of the model, and one for each piece of the prompt, so that equal starts are equal.
std::vector<std::uint32_t> order_of(const Json& body) {
    constexpr std::size_t piece_bytes = 64;
    std::string prompt;
    for (const char* name :
         {"cache_salt", "tools", "instructions", "messages", "prompt", "input", "query"})
        prompt += to_line(member_of(body, name));
    const auto hash = [](std::string_view text) {
        return static_cast<std::uint32_t>(std::hash<std::string_view>()(text));
    };
    std::vector<std::uint32_t> order{hash(to_line(member_of(body, "model")))};
    for (std::size_t at = 0; at < prompt.size(); at += piece_bytes)
        order.push_back(hash(std::string_view(prompt).substr(at, piece_bytes)));
    return order;
}

}  // namespace

void for_each_line(const model::File& file,
                   const std::function<void(std::uint64_t offset, std::uint64_t bytes)>& visit) {
    constexpr std::uint64_t chunk_bytes = 1 << 20;
    const std::uint64_t size = file.size();
    std::uint64_t start = 0;
    for (std::uint64_t offset = 0; offset < size; offset += chunk_bytes) {
        const std::string chunk = read_text(file, offset, std::min(chunk_bytes, size - offset));
        for (std::size_t at = 0; (at = chunk.find('\n', at)) != std::string::npos;
             start = offset + ++at)
            visit(start, offset + at - start);
    }
    if (start < size) visit(start, size - start);
}

std::string read_text(const model::File& file, std::uint64_t offset, std::uint64_t bytes) {
    std::string text(bytes, '\0');
    file.read(offset, std::as_writable_bytes(std::span(text)));
    return text;
}

Input::Input(const std::filesystem::path& path, const Limits& limits)
    : file_(path), limits_(limits) {
    std::map<std::string, std::size_t> numbers;  // By custom_id.
    std::size_t number = 0;
    for_each_line(file_, [&](std::uint64_t offset, std::uint64_t bytes) {
        Line line{++number, offset, bytes};
        try {
            const Json json = parse(line);
            if (json.is_null()) return;
            std::string id;
            read_request({required(field("custom_id", id, types::text(max_id_bytes), ""))}, json,
                         UnknownFields::ignore);
            if (const auto [first, is_new] = numbers.emplace(id, number); !is_new) {
                throw RequestError(
                    errors::duplicate_id,
                    fmt::format("Line {} has the custom_id {} too.", first->second, quote(id)));
            }
            line.custom_id = id;
            check_request(json);
            line.order = order_of(json.at("body"));
        } catch (const RequestError& error) {
            line.error.emplace(error.code, fmt::format("Line {}: {}", number, error.what()));
        }
        lines_.push_back(std::move(line));
    });
    std::ranges::stable_sort(lines_, {}, &Line::order);
}

Request Input::request(const Line& line) const {
    file_.require_unchanged();
    const Json json = parse(line);
    return {json.at("url"), to_line(json.at("body"))};
}

/// A blank line is null.
Json Input::parse(const Line& line) const {
    if (line.bytes > limits_.max_line_bytes) {
        throw RequestError(errors::too_large,
                           fmt::format("It has {} bytes; the limit is {} (max_line_bytes).",
                                       line.bytes, limits_.max_line_bytes));
    }
    const std::string text = read_text(file_, line.offset, line.bytes);
    const std::string_view content = model::trimmed(model::without_bom(text));
    return content.empty() ? Json() : parse_request(content, limits_.max_json_depth + 1);
}

}  // namespace coild::daemon::batch
