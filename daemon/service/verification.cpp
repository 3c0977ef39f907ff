#include "daemon/service/verification.h"

#include <algorithm>

#include "daemon/service/served_model.h"
#include "model/io/utf8.h"

namespace coild::daemon {
namespace {

/// How often a text may leave the tokenizer's own tokens before the rest is simply generated.
constexpr int max_guesses = 64;

struct Run {
    std::vector<TokenResult> results;
    std::string text;
    bool has_thought = false;
    Summary summary;
};

class Verifier {
public:
    Verifier(Service& service, VerifyRequest request, RequestHandle& handle,
             const pipe::Yield& yield)
        : service_(service),
          claim_(std::move(request.reply)),
          request_(std::move(request)),
          handle_(handle),
          yield_(yield),
          model_(service.model_for(request_, handle, yield)) {
        if (request_.prompts.size() != 1)
            throw RequestError(errors::invalid_request, "Verify one prompt at a time.", "prompts");
        if (!request_.seed) request_.seed = claim_.seed;
        if (!request_.seed && request_.temperature.value_or(
                                  model_->model().generation.temperature.value_or(1)) != 0) {
            throw RequestError(
                errors::invalid_request,
                R"(A sampled reply needs its "seed", in the request or in the reply.)", "seed");
        }
        request_.n = 1;
        request_.stream = true;
        request_.score_prompt = false;
    }

    Verdict verify() {
        Run run = claim_.tokens ? run_tokens(*claim_.tokens) : run_text(claim_.text.value());
        Json difference = claim_.tokens ? compare_tokens(*claim_.tokens, run.results) : Json();
        if (difference.is_null() && claim_.text) difference = compare_text(*claim_.text, run);
        return {std::move(difference), std::move(run.summary)};
    }

private:
    /// With `stop_early`, the run ends as soon as its text differs from the claimed one.
    Run run(Replay replay, bool stop_early) {
        replay.choice = claim_.choice;
        handle_.usage() = {.first_token = handle_.usage().first_token};
        Generation generation = service_.generate(request_, handle_, yield_, std::move(replay));
        Run outcome;
        while (!generation.done() &&
               !(stop_early && !claim_.text.value().starts_with(outcome.text))) {
            for (const Piece& piece : generation.next(yield_)) {
                if (piece.finish == FinishReason::cancelled)
                    throw RequestError(errors::cancelled, "The request was cancelled.");
                outcome.results.insert(outcome.results.end(), piece.results.begin(),
                                       piece.results.end());
                outcome.text += piece.text;
                outcome.has_thought = outcome.has_thought || !piece.thought.empty();
            }
        }
        outcome.summary = generation.summary();
        outcome.summary.usage = handle_.usage();
        outcome.summary.total = handle_.age();
        if (version_.empty()) version_ = outcome.summary.weights_version;
        if (version_ != outcome.summary.weights_version)
            throw RequestError(errors::overloaded,
                               "The weights were updated meanwhile. Try again.");
        return outcome;
    }

    /// One more token shows whether the model would have gone on.
    Run run_tokens(const std::vector<Token>& tokens) {
        model_->task_builder().check_tokens(tokens, "reply");
        const std::size_t most = tokens.size() + (claim_.was_cancelled ? 0 : 1);
        return run({.expected = tokens, .max_tokens = static_cast<std::uint32_t>(most)}, false);
    }

    /// The model may have split the text into other tokens than the tokenizer does. So the
    /// tokenizer's tokens serve as a draft. Where the model chooses another token, the next run
    /// keeps that one and goes on with the rest of the draft.
    Run run_text(const std::string& text) {
        const model::Tokenizer& tokenizer = model_->tokenizer();
        const std::string_view bounded = model_->task_builder().limit_length(text, true, "reply");
        std::vector<Token> guess;
        service_.jobs().run(
            bounded.size(), [&] { guess = tokenizer.encode(bounded); }, yield_, &handle_);
        std::string guessed;
        std::vector<std::size_t> starts;
        for (const Token token : guess) {
            starts.push_back(guessed.size());
            guessed += tokenizer.bytes(token);
        }

        Replay replay;
        for (int round = 0; round < max_guesses; round++) {
            std::string written;
            for (const Token token : replay.expected) written += tokenizer.bytes(token);
            if (written.size() >= guessed.size() || !guessed.starts_with(written)) break;
            const std::size_t known = replay.expected.size();
            const auto rest =
                guess.begin() + (std::ranges::find(starts, written.size()) - starts.begin());
            replay.expected.insert(replay.expected.end(), rest, guess.end());
            replay.max_tokens = static_cast<std::uint32_t>(replay.expected.size() + 1);
            replay = continuing(run(std::move(replay), false).results);
            if (replay.expected.size() <= known) break;
        }
        return run(std::move(replay), true);
    }

    /// The last token is checked again, so that the device sees whether it ends the output.
    static Replay continuing(std::vector<TokenResult> results) {
        Replay replay;
        for (const TokenResult& result : results) replay.expected.push_back(result.token);
        if (!results.empty()) results.pop_back();
        replay.confirmed = std::move(results);
        return replay;
    }

    Json token_json(Token token) const {
        return {{"token", token}, {"text", model::repair_utf8(model_->tokenizer().bytes(token))}};
    }

    Json compare_tokens(const std::vector<Token>& given,
                        const std::vector<TokenResult>& results) const {
        const auto [own, other] =
            std::ranges::mismatch(given, results, {}, {}, &TokenResult::token);
        if (own != given.end() || other != results.end()) {
            return {{"kind", "token"},
                    {"index", own - given.begin()},
                    {"given", own != given.end() ? token_json(*own) : Json()},
                    {"expected", other != results.end() ? token_json(other->token) : Json()}};
        }
        const std::vector<float> logprobs = claim_.logprobs.value_or(std::vector<float>());
        const auto [value, result] =
            std::ranges::mismatch(logprobs, results, {}, {}, &TokenResult::logprob);
        if (value == logprobs.end()) return nullptr;
        return {{"kind", "logprob"},
                {"index", value - logprobs.begin()},
                {"given", as_decimal(*value)},
                {"expected", as_decimal(result->logprob)}};
    }

    Json compare_text(const std::string& given, const Run& outcome) const {
        if (claim_.was_cancelled ? outcome.text.starts_with(given) : outcome.text == given)
            return nullptr;
        const std::size_t differs = std::ranges::mismatch(given, outcome.text).in1 - given.begin();
        const std::size_t offset =
            model::valid_utf8_length(std::string_view(given).substr(0, differs));
        const auto excerpt = [&](std::string_view text) {
            text = text.substr(offset, 40);
            return text.substr(0, model::valid_utf8_length(text));
        };
        Json difference{{"kind", "text"},
                        {"offset", offset},
                        {"given", excerpt(given)},
                        {"expected", excerpt(outcome.text)}};
        std::size_t index = 0;
        for (std::size_t end = 0; index < outcome.results.size(); index++)
            if ((end += model_->tokenizer().bytes(outcome.results[index].token).size()) > differs)
                break;
        if (!outcome.has_thought) difference["index"] = index;
        return difference;
    }

    Service& service_;
    Claim claim_;
    GenerateRequest request_;
    RequestHandle& handle_;
    const pipe::Yield& yield_;
    std::shared_ptr<ServedModel> model_;
    std::string version_;  // Of the weights in the first run.
};

}  // namespace

Verdict verify(Service& service, VerifyRequest request, RequestHandle& handle,
               const pipe::Yield& yield) {
    return Verifier(service, std::move(request), handle, yield).verify();
}

}  // namespace coild::daemon
