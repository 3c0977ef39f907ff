#include "daemon/service/task_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/schema/error.h"
#include "daemon/schema/wording.h"
#include "model/io/utf8.h"

namespace coild::daemon {
namespace {

[[noreturn]] void refuse_option(std::string_view field, const std::string& problem) {
    throw RequestError(errors::invalid_request, fmt::format("\"{}\" {}", field, problem),
                       std::string(field));
}

/// Collects token sequences, and refuses the first that would not fit the options page.
class SequenceList {
public:
    explicit SequenceList(std::string_view field) : field_(field) {}

    void add(std::vector<Token> sequence) {
        words_ += sequence.size() + 1;
        if (words_ > kernels::max_sequence_words) {
            refuse_option(field_,
                          fmt::format("is too long: its tokens, plus one for each sequence, "
                                      "may number {}. Give fewer or shorter ones.",
                                      int{kernels::max_sequence_words}));
        }
        if (!sequence.empty()) sequences_.push_back(std::move(sequence));
    }

    pipe::TokenSequences take() { return std::move(sequences_); }

private:
    std::string_view field_;
    std::size_t words_ = 0;
    pipe::TokenSequences sequences_;
};

/// How many tokens of a prompt to keep, where `room` fit. It is SIZE_MAX unless the request asks
/// for a cut.
std::size_t kept_tokens(const PromptRequest& request, std::size_t room) {
    const std::int64_t wanted = request.truncate_prompt_tokens.value_or(request.truncate ? -1 : 0);
    if (wanted == 0) return SIZE_MAX;
    return wanted < 0 ? room : std::min(static_cast<std::size_t>(wanted), room);
}

/// LiteLLM and LangChain know this error by the words of its last sentence.
RequestError too_long(const std::string& facts, std::string_view field) {
    return {errors::context_exceeded, facts + " The prompt is too long.", std::string(field)};
}

}  // namespace

TaskBuilder::TaskBuilder(const model::Model& model, std::uint32_t context)
    : model_(model), context_(context) {
    for (std::size_t token = 0; token < model.tokenizer.size(); ++token)
        longest_token_bytes_ =
            std::max(longest_token_bytes_, model.tokenizer.bytes(static_cast<Token>(token)).size());
}

pipe::Task TaskBuilder::build(const GenerateRequest& request, std::vector<Token> prompt,
                              std::int64_t seed) const {
    if (request.max_tokens && request.min_tokens > *request.max_tokens) {
        refuse_option("min_tokens", fmt::format("is {}, more than the {} of \"max_tokens\".",
                                                request.min_tokens, *request.max_tokens));
    }
    const std::uint32_t reserved = std::min(request.max_tokens.value_or(1), context_ / 2);
    if (const std::size_t kept = kept_tokens(request, context_ - reserved); kept < prompt.size())
        prompt.erase(prompt.begin(), prompt.end() - static_cast<std::ptrdiff_t>(kept));
    pipe::Task task = start(request, std::move(prompt));
    const auto room = static_cast<std::uint32_t>(context_ - task.prompt.size());
    task.max_tokens = std::min(request.max_tokens.value_or(room), room);
    task.min_tokens = std::min(request.min_tokens, task.max_tokens);
    if (request.score_prompt) task.score_from = 1;
    task.stops = stops(request);
    task.sampling = sampling(request);
    task.sampling.seed = static_cast<std::uint64_t>(seed);
    return task;
}

pipe::Task TaskBuilder::build(const ScoreRequest& request, std::vector<Token> prompt) const {
    pipe::Task task = start(request, std::move(prompt));
    if (request.score_from > task.prompt.size()) {
        refuse_option("score_from", fmt::format("is {}, past the end of the prompt's {} tokens.",
                                                request.score_from, task.prompt.size()));
    }
    task.score_from = std::max(request.score_from, 1U);
    return task;
}

pipe::Task TaskBuilder::build(const EmbedRequest& request, std::vector<Token> prompt) const {
    const std::uint32_t width = model_.graph.width();
    if (request.dimensions > width) {
        refuse_option("dimensions", fmt::format("is {}, but this model's embeddings have {}.",
                                                request.dimensions.value_or(0), width));
    }
    check_tokens(prompt, request.prompts_field,
                 " They are probably another tokenizer's. Send text instead: in LangChain, set "
                 "check_embedding_ctx_length=False.");
    model_.tokenizer.truncate(prompt, kept_tokens(request, context_));
    pipe::Task task = start(request, std::move(prompt));
    const std::string kind = request.pooling.value_or(model_.embedding.pooling);
    task.pooling = {.kind = kind == "mean"  ? pipe::Pooling::mean
                            : kind == "cls" ? pipe::Pooling::first
                                            : pipe::Pooling::last,
                    .unit_length = request.normalize.value_or(model_.embedding.normalize),
                    .dimensions = request.dimensions.value_or(width)};
    return task;
}

pipe::Task TaskBuilder::build(const RerankRequest& request, std::span<const Token> query,
                              std::span<const Token> document) const {
    model::TokenPair pair = model_.tokenizer.join(query, document, kept_tokens(request, context_));
    pipe::Task task = start(request, std::move(pair.tokens));
    task.pooling = {.kind = pipe::Pooling::first, .unit_length = false};
    task.second_type_from = pair.second_type_from.value_or(UINT32_MAX);
    return task;
}

void TaskBuilder::check_use(Use use) const {
    using Result = model::Graph::Result;
    const Result result = model_.graph.result;
    const auto refuse = [](const char* message) {
        throw RequestError(errors::invalid_request, message, "model");
    };
    if (result == Result::score && use != Use::rerank)
        refuse("This model is a cross-encoder, which only reranks.");
    if (result != Result::score && use == Use::rerank)
        refuse("Reranking takes a cross-encoder, and this model is none.");
    if (result == Result::states && use == Use::generate)
        refuse("This model is an encoder, which only embeds.");
}

std::string_view TaskBuilder::limit_length(std::string_view text, bool truncate,
                                           std::string_view field) const {
    if (!truncate) check_length(text.size(), field);
    const std::string_view start = text.substr(0, most_bytes());
    return start.size() == text.size() ? text : start.substr(0, model::valid_utf8_length(start));
}

std::size_t TaskBuilder::most_bytes() const {
    constexpr std::size_t max_shrinkage = 4;  // Unicode normalisation may shorten a text this much.
    return context_ * longest_token_bytes_ * max_shrinkage;
}

void TaskBuilder::check_length(std::size_t bytes, std::string_view field) const {
    if (bytes <= most_bytes()) return;
    throw too_long(
        fmt::format("The prompt has {} bytes, which make far too many tokens; this model takes {}.",
                    bytes, context_),
        field);
}

void TaskBuilder::check_tokens(std::span<const Token> tokens, std::string_view field,
                               std::string_view advice) const {
    const std::size_t vocabulary = model_.tokenizer.size();
    for (const Token token : tokens) {
        if (token >= 0 && static_cast<std::size_t>(token) < vocabulary) continue;
        refuse_option(field, fmt::format("has the token id {}; this model's ids are 0 to {}.{}",
                                         token, vocabulary - 1, advice));
    }
}

pipe::Task TaskBuilder::start(const PromptRequest& request, std::vector<Token> prompt) const {
    if (prompt.size() > context_) {
        throw too_long(
            fmt::format("The prompt has {} tokens; this model takes {}.", prompt.size(), context_),
            request.conversation.messages.empty() ? "prompt" : "messages");
    }
    if (prompt.empty()) {
        const auto& start_token = model_.generation.start_token;
        if (!start_token) refuse_option("prompt", "is empty, and this model has no start token.");
        prompt.push_back(*start_token);
    }
    check_tokens(prompt, request.prompts_field);

    pipe::Task task;
    task.prompt = std::move(prompt);
    task.top_logprobs = request.detail.logprobs.value_or(0);
    for (const TextOrTokens& entry : request.detail.labels) task.labels.push_back(label(entry));
    task.cache_salt = request.cache_salt;
    return task;
}

pipe::Sampling TaskBuilder::sampling(const GenerateRequest& request) const {
    const model::GenerationConfig& defaults = model_.generation;
    pipe::Sampling result;
    result.bad_words = bad_words(request.bad_words);
    for (const auto& [token, bias] : request.logit_bias) {
        check_tokens({&token, 1}, "logit_bias");
        result.logit_bias.emplace_back(token, bias);
    }
    result.repetition_penalty = static_cast<float>(
        request.repetition_penalty.value_or(defaults.repetition_penalty.value_or(1)));
    result.presence_penalty = request.presence_penalty;
    result.frequency_penalty = request.frequency_penalty;
    result.temperature = request.temperature.value_or(defaults.temperature.value_or(1));
    result.min_p = static_cast<float>(request.min_p.value_or(defaults.min_p.value_or(0)));
    const std::int64_t top_k = request.top_k.value_or(defaults.top_k.value_or(0));
    if (top_k > 0 && static_cast<std::size_t>(top_k) < model_.tokenizer.size())
        result.top_k = static_cast<std::uint32_t>(top_k);
    result.top_p = static_cast<float>(request.top_p.value_or(defaults.top_p.value_or(1)));
    if (result.top_p == 0) {
        // A top_p of 0 still keeps the likeliest token.
        result.top_p = 1;
        result.top_k = 1;
    }
    return result;
}

pipe::TokenSequences TaskBuilder::stops(const GenerateRequest& request) const {
    SequenceList list("stop_tokens");
    if (!request.ignore_eos) {
        for (const Token token : model_.generation.end_tokens) list.add({token});
    }
    for (const std::vector<Token>& sequence : request.stop_tokens) {
        check_tokens(sequence, "stop_tokens");
        list.add(sequence);
    }
    return list.take();
}

pipe::TokenSequences TaskBuilder::bad_words(const std::vector<TextOrTokens>& words) const {
    SequenceList list("bad_words");
    for (const TextOrTokens& entry : words) {
        if (const auto* tokens = std::get_if<std::vector<Token>>(&entry)) {
            check_tokens(*tokens, "bad_words");
            list.add(*tokens);
            continue;
        }
        // A word is tokenized differently after a space, so both forms are banned.
        std::string word = std::get<std::string>(entry);
        const std::size_t first_letter = word.find_first_not_of(' ');
        if (first_letter != std::string::npos) {
            word.erase(0, first_letter);
            list.add(model_.tokenizer.encode(' ' + word));
        }
        list.add(model_.tokenizer.encode(word));
    }
    return list.take();
}

Token TaskBuilder::label(const TextOrTokens& entry) const {
    const auto* text = std::get_if<std::string>(&entry);
    const std::vector<Token> tokens =
        text ? model_.tokenizer.encode(*text) : std::get<std::vector<Token>>(entry);
    if (tokens.size() != 1) {
        refuse_option("labels", fmt::format("takes single tokens, but {} has {}.",
                                            text ? quote(*text) : "a list", tokens.size()));
    }
    check_tokens(tokens, "labels");
    return tokens.front();
}

}  // namespace coild::daemon
