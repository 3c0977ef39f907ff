// The results of requests, in types that belong to no protocol.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/abi/pages.h"
#include "model/tokenizer/token.h"

namespace coild::daemon {

class ServedModel;

using kernels::TokenResult;
using Milliseconds = std::chrono::duration<double, std::milli>;

enum class FinishReason { none, stop, length, tool_calls, cancelled };

/// A tool call, or in a stream the next part of one. Only the first part has `id` and `name`.
struct ToolCall {
    std::size_t index;  ///< Among the calls of its choice.
    std::string id;
    std::string name;
    std::string arguments;  ///< The parts join to a JSON object.
};

/// What one choice has produced since its last piece. Unless the request is streamed, a choice has
/// exactly one piece.
struct Piece {
    std::uint32_t prompt = 0;
    std::uint32_t index = 0;  ///< Choice j of prompt i has the index i * n + j.
    /// Valid UTF-8, without the thought and the calls. It may lag behind the tokens.
    std::string text;
    std::string thought;
    std::string stop_string;  ///< The one that ended the choice, if one did.
    std::vector<TokenResult> results;
    std::vector<ToolCall> tool_calls;
    bool is_first = true;
    bool opens_text = false;        ///< The text has its first token without a leading space.
    bool has_called_tools = false;  ///< In this piece or in an earlier one.
    FinishReason finish = FinishReason::none;  ///< Set on the choice's last piece.
};

struct PromptScores {
    std::vector<model::Token> tokens;
    std::size_t first = 1;  ///< The index of the token that results[0] is about.
    std::vector<TokenResult> results;

    bool complete() const { return first + results.size() == tokens.size(); }
};

struct PromptResult {
    std::int64_t seed = 0;
    std::optional<PromptScores> scores;  ///< Present if the request asked for them.
    std::vector<float> embedding;        ///< Empty unless the request asked for it.
};

/// The totals of all the tasks of a request.
struct Usage {
    std::uint64_t prompt_tokens = 0;
    std::uint64_t cached_tokens = 0;
    std::uint64_t completion_tokens = 0;
    std::uint64_t reasoning_tokens = 0;       ///< Those of the completion's that are in thoughts.
    std::optional<Milliseconds> first_token;  ///< From the request's arrival.
};

/// What is known about a request as a whole.
struct Summary {
    std::shared_ptr<const ServedModel> model;
    std::string weights_version;  ///< Of the weights that computed it, even if replaced since.
    std::string fingerprint;
    std::string model_name;  ///< The adapter's, if the request named one.
    std::vector<PromptResult> prompts;
    Usage usage;
    Milliseconds total{};  ///< From the request's arrival.
};

/// Milliseconds, rounded to three decimal places.
inline double rounded_ms(Milliseconds time) {
    return std::round(time.count() * 1000) / 1000;
}

}  // namespace coild::daemon
