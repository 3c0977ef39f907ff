#include "daemon/service/request.h"

#include <fmt/core.h>

#include <cfloat>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>

#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "daemon/service/chat.h"
#include "kernels/abi/pages.h"

namespace coild::daemon {
namespace {

constexpr std::size_t max_word_bytes = 256;
constexpr std::size_t max_sequences = kernels::max_sequence_words / 2;

constexpr const char* tokens_schema = R"({"type":"array","items":{"type":"integer"}})";

Token read_token(const Json& value) {
    // The service checks the id against the vocabulary, and can then name the valid range.
    static const auto id = types::integer(std::numeric_limits<Token>::min());
    return static_cast<Token>(id.read(value));
}

std::vector<Token> read_tokens(const Json& value) {
    if (!value.is_array()) reject(value);
    std::vector<Token> tokens;
    tokens.reserve(value.size());
    for (const Json& item : value) tokens.push_back(read_token(item));
    return tokens;
}

/// One id, or a list of at least one.
std::vector<Token> read_sequence(const Json& value) {
    if (!value.is_array()) return {read_token(value)};
    if (value.empty()) reject(value);
    return read_tokens(value);
}

Type<std::vector<Token>> token_list() {
    return {"a list of token ids", Notation::json, read_tokens, tokens_schema};
}

TextOrTokens read_text_or_tokens(const Json& value) {
    if (value.is_string()) return value.get<std::string>();
    return read_tokens(value);
}

Type<std::vector<TextOrTokens>> one_prompt() {
    return {"a string or a list of token ids", Notation::text,
            [](const Json& value) { return std::vector{read_text_or_tokens(value)}; },
            R"({"type":["string","array"],"items":{"type":"integer"}})"};
}

std::vector<TextOrTokens> read_prompts(const Json& value) {
    if (value.is_array() && value.empty()) reject(value);
    if (!value.is_array() || value.front().is_number()) return {read_text_or_tokens(value)};
    std::vector<TextOrTokens> prompts;
    for (const Json& item : value) prompts.push_back(read_text_or_tokens(item));
    return prompts;
}

Type<std::vector<std::vector<Token>>> sequence_list() {
    return {fmt::format("up to {} token ids or lists of them", max_sequences), Notation::json,
            [](const Json& value) {
                std::vector<std::vector<Token>> list;
                types::for_each_item(value, max_sequences, [&](const Json& item) {
                    list.push_back(read_sequence(item));
                });
                return list;
            },
            types::list_schema(R"({"type":["integer","array"],"items":{"type":"integer"}})",
                               max_sequences)};
}

Type<std::vector<TextOrTokens>> word_list(std::size_t max_items) {
    return {fmt::format("up to {} strings of 1 to {} bytes, or token ids in their place", max_items,
                        max_word_bytes),
            Notation::texts,
            [=](const Json& value) {
                std::vector<TextOrTokens> list;
                types::for_each_item(value, max_items, [&](const Json& item) {
                    if (item.is_string()) {
                        const auto& word = item.get_ref<const std::string&>();
                        if (word.empty() || word.size() > max_word_bytes) reject(item);
                        list.emplace_back(word);
                    } else {
                        list.emplace_back(read_sequence(item));
                    }
                });
                return list;
            },
            types::list_schema(
                R"({"type":["string","integer","array"],"items":{"type":"integer"}})", max_items)};
}

std::map<Token, float> read_biases(const Json& value) {
    static const auto bias = types::number(-100, 100);
    if (!value.is_object() || value.size() > kernels::max_logit_biases) reject(value);
    std::map<Token, float> biases;
    for (const auto& [key, item] : value.get_ref<const Json::object_t&>()) {
        Token token = 0;
        const char* key_end = key.data() + key.size();
        const auto [end, error] = std::from_chars(key.data(), key_end, token);
        if (error != std::errc{} || end != key_end) reject_as("the key " + quote(key));
        biases[token] = static_cast<float>(bias.read(item));
    }
    return biases;
}

Type<std::map<Token, float>> bias_map() {
    return {fmt::format("an object that maps up to {} token ids to numbers from -100 to 100",
                        int{kernels::max_logit_biases}),
            Notation::json, read_biases,
            fmt::format(R"({{"type":"object","additionalProperties":{}}})",
                        types::number(-100, 100).schema)};
}

Type<std::vector<TextOrTokens>> document_list() {
    return {R"(a list of strings, or of objects with a "text")", Notation::json,
            [](const Json& value) {
                if (!value.is_array() || value.empty()) reject(value);
                std::vector<TextOrTokens> documents;
                for (const Json& item : value) {
                    const Json& text = item.contains("text") ? item.at("text") : item;
                    if (!text.is_string()) reject(item);
                    documents.emplace_back(text.get<std::string>());
                }
                return documents;
            },
            R"({"type":"array","minItems":1,"items":{"type":["string","object"]}})"};
}

Claim read_claim(const Json& value) {
    using Seed = std::numeric_limits<std::int64_t>;
    const Json reply =
        value.is_object() ? value : Json{{value.is_array() ? "tokens" : "text", value}};
    const auto has = [&](const char* name) { return !member_of(reply, name).is_null(); };
    Claim claim{.was_cancelled = member_of(reply, "finish_reason") == "cancelled"};
    if (has("tokens")) claim.tokens = read_tokens(reply["tokens"]);
    if (has("text")) claim.text = types::text().read(reply["text"]);
    if (has("seed")) claim.seed = types::integer(Seed::min(), Seed::max()).read(reply["seed"]);
    if (has("index"))
        claim.choice = static_cast<std::uint32_t>(types::integer(0, 127).read(reply["index"]));
    if (!claim.tokens && !claim.text) reject(value);
    if (!has("logprobs") || !claim.tokens) return claim;
    std::vector<float>& logprobs = claim.logprobs.emplace();
    types::for_each_item(reply["logprobs"], claim.tokens->size(), [&](const Json& item) {
        logprobs.push_back(static_cast<float>(types::number(-FLT_MAX, FLT_MAX).read(item)));
    });
    return claim;
}

Field truncate_field(PromptRequest& request) {
    return field("truncate", request.truncate, types::boolean(),
                 "Cut a text that is too long, instead of refusing it");
}

Field truncate_tokens_field(PromptRequest& request, std::string_view help) {
    const auto count = types::integer(-1);
    const auto read = [count](const Json& value) {
        if (value == 0) reject(value);
        return count.read(value);
    };
    return field(
        "truncate_prompt_tokens", request.truncate_prompt_tokens,
        Type<std::int64_t>{"-1, or a whole number from 1", count.notation, read, count.schema},
        help);
}

Fields prompt_fields(PromptRequest& request, std::vector<std::string_view> other_prompt_fields) {
    using namespace types;
    TokenDetail& detail = request.detail;
    const auto alternatives = integer(0, kernels::max_top_logprobs);
    return {
        required(field("prompt", request.prompts, one_prompt(), "The text to start from"),
                 std::move(other_prompt_fields)),
        prompt_list_field("prompts", request, "Several prompts, which share the other options"),
        field("logprobs", detail.logprobs, alternatives,
              "Report log-probabilities, with this many alternatives"),
        field("top_logprobs", detail.logprobs, alternatives, "Another name for logprobs"),
        field("entropy", detail.entropy, boolean(), "Report each step's entropy"),
        field("labels", detail.labels, word_list(kernels::max_labels),
              "Report these tokens' log-probabilities at each step"),
        field("cache_salt", request.cache_salt, text(256),
              "Share cached prefixes only with requests that have the same salt"),
        field("timeout_ms", request.timeout, integer(0),
              "Fail if the request takes longer; 0 is no limit"),
    };
}

}  // namespace

Field model_field(ModelRequest& request) {
    return field("model", request.model, types::text(), "The served name; it may be left out");
}

Field prompt_list_field(std::string_view name, PromptRequest& request, std::string_view help) {
    const auto read = [name, &request](const Json& value) {
        request.prompts_field = name;
        return read_prompts(value);
    };
    return field(name, request.prompts,
                 Type<std::vector<TextOrTokens>>{
                     "a string, a list of token ids, or a list of either", Notation::json, read,
                     R"({"anyOf":[{"type":"string"},)"
                     R"({"type":"array","items":{"type":"integer"},"minItems":1},)"
                     R"({"type":"array","minItems":1,)"
                     R"("items":{"type":["string","array"],"items":{"type":"integer"}}}]})"},
                 help);
}

Fields fields_of(GenerateRequest& request) {
    using namespace types;
    using Seed = std::numeric_limits<std::int64_t>;
    Fields fields{
        field("max_tokens", request.max_tokens, integer(0),
              "The most tokens to generate; by default, what the context leaves"),
        field("min_tokens", request.min_tokens, integer(0), "Stop on nothing before this many"),
        field("n", request.n, integer(1, 128), "How many choices to generate"),
        field("stream", request.stream, boolean(), "Reply as the tokens come"),
        field("score_prompt", request.score_prompt, boolean(), "Also score the prompt's tokens"),
        field("temperature", request.temperature, number(0), "Divides the logits; 0 is greedy"),
        field("top_k", request.top_k, integer(-1),
              "Keep this many of the likeliest tokens; 0 and -1 keep all"),
        field("top_p", request.top_p, number(0, 1),
              "Keep the likeliest tokens that make up this share of the probability"),
        field("min_p", request.min_p, number(0, 1),
              "Keep tokens with at least this share of the likeliest one's probability"),
        field("seed", request.seed, integer(Seed::min(), Seed::max()),
              "The same seed gives the same result; by default, a random one"),
        field("repetition_penalty", request.repetition_penalty, number(0.01, 100),
              "Scales down the logits of tokens in the prompt or the output"),
        field("presence_penalty", request.presence_penalty, number(-2, 2),
              "Taken once from the logit of a token in the output"),
        field("frequency_penalty", request.frequency_penalty, number(-2, 2),
              "Taken from a token's logit for each time that it is in the output"),
        field("logit_bias", request.logit_bias, bias_map(), "Added to these tokens' logits"),
        field("bad_words", request.bad_words, word_list(max_sequences), "Never generate these"),
        field("stop", request.stop, texts(64, 1024), "End before any of these strings"),
        field("stop_tokens", request.stop_tokens, sequence_list(),
              "End on any of these tokens or sequences of tokens"),
        field("ignore_eos", request.ignore_eos, boolean(), "Go on past the model's end token"),
        field("skip_special_tokens", request.skip_special_tokens, boolean(),
              "Leave special tokens out of the text"),
        field("thinking_token_budget", request.thinking_token_budget, integer(0),
              "End a thought after this many tokens"),
        field("suffix", request.suffix, text(), "Fill in the middle, between the prompt and this"),
        truncate_tokens_field(request,
                              "Keep only the prompt's last so many tokens; -1 keeps what fits"),
    };
    return std::move(fields) + fields_of(request.constraint) +
           prompt_fields(request, {"messages", "prompts"}) + fields_of(request.conversation) +
           fields_of(request.tools);
}

Fields fields_of(VerifyRequest& request) {
    const Type<Claim> claim{"a reply of `generate`, or its tokens, or its text", Notation::json,
                            read_claim, R"({"type":["object","array","string"]})"};
    return fields_of(static_cast<GenerateRequest&>(request)) +
           Fields{required(field("reply", request.reply, claim, "The reply to check"))};
}

Fields fields_of(ScoreRequest& request) {
    return prompt_fields(request, {"prompts"}) +
           Fields{field("score_from", request.score_from, types::integer(0),
                        "The first token to score")};
}

Fields fields_of(EmbedRequest& request) {
    using namespace types;
    return omit(prompt_fields(request, {"prompts"}),
                {"logprobs", "top_logprobs", "entropy", "labels"}) +
           Fields{
               field("pooling", request.pooling, one_of({"last", "mean", "cls"}),
                     "Take the last token's state, the mean of all, or the first token's"),
               field("dimensions", request.dimensions, integer(1),
                     "Keep only this many of the first elements"),
               truncate_field(request),
               truncate_tokens_field(request, "Cut a text to this many tokens; -1 keeps what fits"),
               field("normalize", request.normalize, boolean(), "Scale the vector to length 1"),
               field("encoding_format", request.encoding_format, one_of({"float", "base64"}),
                     "A list of numbers, or little-endian f32 in base64")};
}

Fields fields_of(RerankRequest& request) {
    using namespace types;
    return {
        required(field("query", request.query, text(), "What the documents are ranked for")),
        required(field("documents", request.prompts, document_list(), "The texts to rank")),
        field("top_n", request.top_n, integer(1), "Report only this many of the best"),
        field("return_documents", request.return_documents, boolean(), "Report their texts too"),
        truncate_field(request),
        truncate_tokens_field(request, "Cut a pair to this many tokens; -1 keeps what fits"),
        pick(prompt_fields(request, {}), "timeout_ms")};
}

Fields fields_of(TokenizeRequest& request) {
    return Fields{required(field("text", request.text, types::text(), "The text to tokenize"),
                           {"messages"})} +
           fields_of(request.conversation) +
           omit(fields_of(request.tools), {"parallel_tool_calls"});
}

Fields fields_of(DetokenizeRequest& request) {
    return {required(field("tokens", request.tokens, token_list(), "The tokens to join"))};
}

}  // namespace coild::daemon
