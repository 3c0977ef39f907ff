// What the engine is asked to do, and what it gives back.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/abi/pages.h"
#include "model/constraint/automaton.h"
#include "model/tokenizer/token.h"

namespace coild::pipe {

using kernels::TokenResult;
using model::Token;
using TaskId = std::uint64_t;
/// Tasks are scheduled fairly between senders, and then between the clients of each sender.
using SenderId = std::uint64_t;
using ClientId = std::uint64_t;
using VersionId = std::uint64_t;  ///< The hash of a version of the weights.
using TokenSequences = std::vector<std::vector<Token>>;

/// Applied in this order: bans and biases, penalties, temperature, min_p, top_k, top_p.
struct Sampling {
    TokenSequences bad_words;  ///< Bans each one's last token when the output ends in the rest.
    std::vector<std::pair<Token, float>> logit_bias;  ///< Each token at most once.
    float repetition_penalty = 1;                     ///< Counts the prompt and the output.
    float presence_penalty = 0;                       ///< Counts the output.
    float frequency_penalty = 0;                      ///< Counts the output.
    double temperature = 1;                           ///< 0 is greedy.
    float min_p = 0;
    std::uint32_t top_k = 0;  ///< 0 is no limit.
    float top_p = 1;
    std::uint64_t seed = 0;
    std::uint32_t choice = 0;  ///< Tasks that differ only in this draw different random numbers.
};

/// Asks for the prompt's final hidden states as one vector.
struct Pooling {
    enum Kind { last, mean, first };

    Kind kind = last;
    bool unit_length = true;
    std::uint32_t dimensions = UINT32_MAX;  ///< It is cut to this many before it is scaled.
};

/// One sequence to score, to continue, or both, or else to embed. The caller checks it first:
/// tokens are in range, lists are within the limits of kernels/abi/pages.h, the prompt is not
/// empty, and the prompt and `max_tokens` together fit the context.
struct Task {
    ClientId client = 0;
    std::vector<Token> prompt;
    /// If set, the prompt's tokens from this index on get results too. It must be at least 1.
    std::optional<std::uint32_t> score_from;
    std::uint32_t max_tokens = 0;
    /// What the output should start with, up to `max_tokens`. These tokens are checked at a
    /// prompt's speed. The results are as without them, but end after the first token that differs.
    std::vector<Token> expected;
    std::uint32_t confirmed = 0;   ///< How many of those are known to be right, and get no result.
    std::uint32_t min_tokens = 0;  ///< Until then one-token stops are banned and others ignored.
    TokenSequences stops;          ///< Matched against the output. End tokens belong here too.
    Sampling sampling;
    /// If set, the output's bytes must match it. One-token stops are then allowed only in its
    /// accepting states. The task stops once it is complete.
    std::shared_ptr<const model::Automaton> automaton;
    /// Once the output has this many tokens, the automaton takes its overrun byte where it can.
    std::uint32_t thought_budget = UINT32_MAX;
    std::uint32_t top_logprobs = 0;
    std::vector<Token> labels;       ///< Tokens whose log-probabilities every result reports.
    std::string cache_salt;          ///< Only tasks with the same salt share cached blocks.
    std::optional<Pooling> pooling;  ///< Such a task has no `score_from` and no `max_tokens`.
    std::uint32_t second_type_from = UINT32_MAX;  ///< Where the second text of a pair starts.
    std::uint32_t adapter = 0;  ///< Counts the model's adapters from 1; 0 is none.
    SenderId sender = 0;
};

enum class Finish {
    none,
    stop,
    length,        ///< Also the end of a task that only scores or embeds.
    non_finite,    ///< A logit was NaN or infinite.
    no_token,      ///< The task's options banned every token.
    device_fault,  ///< See TaskOutput::fault.
};

/// What one cycle produced for a task. The views last only until the handler returns.
struct TaskOutput {
    TaskId id = 0;
    std::span<const TokenResult> results;  ///< One for each scored or new token, in order.
    Finish finish = Finish::none;          ///< Anything but `none` makes this the last output.
    std::uint32_t cached_tokens = 0;       ///< Prompt tokens that came from the prefix cache.
    std::string_view fault;
    std::span<const float> embedding;  ///< In the last output of a task with `pooling`.
};

}  // namespace coild::pipe
