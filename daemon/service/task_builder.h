#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "daemon/service/request.h"
#include "model/loader/model.h"
#include "pipe/api/task.h"

namespace coild::daemon {

/// Turns requests into tasks. The pipeline trusts a task, so everything that depends on the model
/// or on the size of a page is checked here. All members throw RequestError.
class TaskBuilder {
public:
    TaskBuilder(const model::Model& model, std::uint32_t context);

    /// `prompt` is one of the request's prompts, tokenized. The task may have nothing to compute.
    /// The caller sets its automaton.
    pipe::Task build(const GenerateRequest& request, std::vector<Token> prompt,
                     std::int64_t seed) const;
    pipe::Task build(const ScoreRequest& request, std::vector<Token> prompt) const;
    pipe::Task build(const EmbedRequest& request, std::vector<Token> prompt) const;
    pipe::Task build(const RerankRequest& request, std::span<const Token> query,
                     std::span<const Token> document) const;

    /// Refuses a request that needs a kind of model that this is not.
    enum class Use { generate, embed, rerank };
    void check_use(Use use) const;

    /// Refuses a text that could not fit the context however it were tokenized. That bounds the
    /// tokenizer's work.
    void check_length(std::size_t bytes, std::string_view field) const;

    /// The same, but with `truncate` it gives as much of the text as could fit.
    std::string_view limit_length(std::string_view text, bool truncate,
                                  std::string_view field) const;
    void check_tokens(std::span<const Token> tokens, std::string_view field,
                      std::string_view advice = "") const;

private:
    std::size_t most_bytes() const;
    pipe::Task start(const PromptRequest& request, std::vector<Token> prompt) const;
    pipe::Sampling sampling(const GenerateRequest& request) const;
    pipe::TokenSequences stops(const GenerateRequest& request) const;
    pipe::TokenSequences bad_words(const std::vector<TextOrTokens>& words) const;
    Token label(const TextOrTokens& entry) const;

    const model::Model& model_;
    std::uint32_t context_;
    std::size_t longest_token_bytes_ = 1;
};

}  // namespace coild::daemon
