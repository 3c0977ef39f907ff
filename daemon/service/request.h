// The requests that the service takes, in types that belong to no protocol. A request is filled
// through its fields, which check types and ranges. The service checks what depends on the model.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "daemon/schema/field.h"
#include "daemon/service/output_constraint.h"
#include "daemon/service/tool_options.h"
#include "model/chat/chat_template.h"
#include "model/tokenizer/token.h"

namespace coild::daemon {

using model::Token;

/// Text to tokenize, or token ids to take as they are.
using TextOrTokens = std::variant<std::string, std::vector<Token>>;

/// What to report about each token besides its id.
struct TokenDetail {
    std::optional<std::uint32_t> logprobs;  ///< How many alternatives; absent is no logprobs.
    bool entropy = false;
    std::vector<TextOrTokens> labels;

    /// How many log-probabilities a reply has for each token, at most.
    std::size_t values_per_token() const { return 1 + logprobs.value_or(0) + labels.size(); }
};

/// Any request that is about a model.
struct ModelRequest {
    std::string model;  ///< A served name, or empty for the default model.
};

/// What generating, scoring and embedding have in common.
struct PromptRequest : ModelRequest {
    /// There is at least one. All run on the same weights, and if one fails, the request does.
    std::vector<TextOrTokens> prompts{TextOrTokens()};
    std::string_view prompts_field = "prompt";  ///< The option that gave them, for errors.
    model::Conversation conversation;           ///< If it has messages, it is the one prompt.
    TokenDetail detail;
    std::string cache_salt;
    std::chrono::milliseconds timeout{0};  ///< 0 is none.
    bool truncate = false;  ///< Whether a prompt that is too long is cut, and not refused.
    std::optional<std::int64_t> truncate_prompt_tokens;  ///< Keep only so many; -1 is what fits.
    std::string suffix;  ///< The text after a gap, if the prompts are the text before one.
    bool adds_special_tokens = true;  ///< Whether a text gets what the tokenizer adds to a prompt.
};

/// An absent sampling option takes the model's default.
struct GenerateRequest : PromptRequest {
    std::optional<std::uint32_t> max_tokens;
    std::uint32_t min_tokens = 0;
    std::uint32_t n = 1;  ///< Choices for each prompt.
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
    std::vector<TextOrTokens> bad_words;
    std::vector<std::string> stop;
    std::vector<std::vector<Token>> stop_tokens;
    bool ignore_eos = false;
    bool skip_special_tokens = false;
    std::optional<std::uint32_t> thinking_token_budget;
    std::optional<OutputConstraint> constraint;
    ToolOptions tools;
};

/// What a reply is said to have been. It has its tokens, its text or both.
struct Claim {
    std::optional<std::vector<Token>> tokens;
    std::optional<std::string> text;
    std::optional<std::vector<float>> logprobs;
    std::optional<std::int64_t> seed;
    std::uint32_t choice = 0;
    bool was_cancelled = false;  ///< If so, it need not end where the model does.
};

struct VerifyRequest : GenerateRequest {
    Claim reply;
};

struct ScoreRequest : PromptRequest {
    std::uint32_t score_from = 1;
};

/// An absent option takes the model's default.
struct EmbedRequest : PromptRequest {
    std::optional<std::string> pooling;
    std::optional<bool> normalize;
    std::optional<std::uint32_t> dimensions;
    std::string encoding_format = "float";
};

/// Its prompts are the documents, which are all texts.
struct RerankRequest : PromptRequest {
    RerankRequest() {
        prompts_field = "documents";
        adds_special_tokens = false;
    }

    std::string query;
    std::optional<std::uint32_t> top_n;
    bool return_documents = false;
};

struct TokenizeRequest : ModelRequest {
    std::string text;
    bool as_prompt = true;  ///< Add what the tokenizer adds to a prompt, such as a start token.
    model::Conversation conversation;  ///< If it has messages, they replace the text.
    ToolOptions tools;
};

struct DetokenizeRequest : ModelRequest {
    std::vector<Token> tokens;
};

Field model_field(ModelRequest& request);

/// A field that takes one prompt or a list of them.
Field prompt_list_field(std::string_view name, PromptRequest& request, std::string_view help);

Fields fields_of(GenerateRequest& request);
Fields fields_of(VerifyRequest& request);
Fields fields_of(ScoreRequest& request);
Fields fields_of(EmbedRequest& request);
Fields fields_of(RerankRequest& request);
Fields fields_of(TokenizeRequest& request);
Fields fields_of(DetokenizeRequest& request);

}  // namespace coild::daemon
