// What the service can be asked, whatever the protocol. A request is filled through its fields,
// which hold the ranges; the service checks what depends on the model.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "daemon/schema/field.h"
#include "daemon/service/output_form.h"
#include "model/chat/chat_template.h"
#include "model/tokenizer/token.h"

namespace coild::daemon {

using model::Token;

/// Text to tokenize, or token ids to take as they are.
using Phrase = std::variant<std::string, std::vector<Token>>;

/// What to report about each token besides its id.
struct Detail {
    std::optional<std::uint32_t> logprobs;  ///< How many alternatives; absent is no logprobs.
    bool entropy = false;
    std::vector<Phrase> labels;
};

/// What generating, scoring and embedding have in common.
struct PromptRequest {
    Phrase prompt;
    model::Conversation conversation;  ///< If it has messages, it is the prompt.
    Detail detail;
    std::string cache_salt;
    std::chrono::milliseconds timeout{0};  ///< 0 is none.
};

/// An absent sampling option takes the model's default.
struct GenerateRequest : PromptRequest {
    std::optional<std::uint32_t> max_tokens;
    std::uint32_t min_tokens = 0;
    std::uint32_t n = 1;
    bool stream = false;
    bool score_prompt = false;
    std::optional<double> temperature;
    std::optional<std::int64_t> top_k;
    std::optional<double> top_p;
    std::optional<double> min_p;
    std::optional<std::int64_t> seed;
    std::optional<double> repetition_penalty;
    float presence_penalty = 0;
    float frequency_penalty = 0;
    std::map<Token, float> logit_bias;
    std::vector<Phrase> bad_words;
    std::vector<std::string> stop;
    std::vector<std::vector<Token>> stop_tokens;
    bool ignore_eos = false;
    std::optional<OutputForm> form;

    /// Whether the output is a text of its own, which drops a space that the tokenizer would have
    /// put before it. A constrained output keeps every byte that its automaton took.
    bool opens_text() const { return !conversation.messages.empty() && !form; }
};

struct ScoreRequest : PromptRequest {
    std::uint32_t score_from = 1;
};

struct EmbedRequest : PromptRequest {
    std::string pooling = "last";
    bool normalize = true;
    std::string encoding_format = "float";
};

struct TokenizeRequest {
    std::string text;
};

struct DetokenizeRequest {
    std::vector<Token> tokens;
};

Fields fields_of(GenerateRequest& request);
Fields fields_of(ScoreRequest& request);
Fields fields_of(EmbedRequest& request);
Fields fields_of(TokenizeRequest& request);
Fields fields_of(DetokenizeRequest& request);

}  // namespace coild::daemon
