#include "daemon/service/generation.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/service/failure.h"
#include "daemon/service/served_model.h"
#include "pipe/async/memory_reserve.h"

namespace coild::daemon {

Generation::Generation(AdmittedRequest request, RequestHandle& handle, Metrics& metrics)
    : request_(std::move(request)),
      handle_(handle),
      metrics_(metrics),
      prompts_(request_.tasks.size(), Prompt{request_.n}),
      choices_(prompts_.size() * request_.n,
               Choice{ReplyText(request_.stops, request_.reply_rules.get())}),
      running_choices_(choices_.size()) {
    const pipe::VersionInfo version = request_.model->pipeline().version(handle.use().adapter);
    summary_ = {request_.model, version.weights_version, version.fingerprint, handle.use().name};
    summary_.prompts.resize(prompts_.size());
    for (std::uint32_t index = 0; index < choices_.size(); ++index)
        choices_[index].pending = {.prompt = index / request_.n, .index = index};
    try {
        for (std::uint32_t prompt = 0; prompt < prompts_.size(); ++prompt)
            submit(prompt, std::move(request_.tasks[prompt]));
        pipe::require_memory();
    } catch (const std::exception&) {
        cancel_choices();  // The destructor will not run, and the tasks' handlers point here.
        throw;
    }
}

Generation::~Generation() {
    cancel_choices();
}

std::vector<Piece> Generation::next(const pipe::Yield& yield) {
    for (;;) {
        // A request whose choices have all ended gets its result even if its deadline has passed.
        if (running_choices_ > 0) handle_.check();
        if (handle_.cancelled()) cancel_choices();
        std::vector<Piece> pieces = take_pieces();
        if (!pieces.empty() || done_) return pieces;
        handle_.wait(yield);
    }
}

Summary Generation::result(const pipe::Yield& yield) {
    if (std::ranges::count(next(yield), FinishReason::cancelled, &Piece::finish) > 0)
        throw RequestError(errors::cancelled, "The request was cancelled.");
    return std::move(summary_);
}

void Generation::submit(std::uint32_t prompt, pipe::Task task) {
    PromptResult& result = summary_.prompts[prompt];
    result.seed = static_cast<std::int64_t>(task.sampling.seed);
    if (task.score_from) {
        result.scores = PromptScores{task.prompt, *task.score_from};
        if (result.scores->complete()) task.score_from.reset();
    }
    handle_.usage().prompt_tokens += task.prompt.size();
    task.client = handle_.client();
    task.sender = handle_.sender();
    task.adapter = handle_.use().adapter;
    const Replay& replay = request_.replay;
    task.max_tokens = std::min(task.max_tokens, replay.max_tokens);
    task.expected = replay.expected;
    task.expected.resize(std::min<std::size_t>(task.expected.size(), task.max_tokens));
    task.confirmed = static_cast<std::uint32_t>(replay.confirmed.size());
    for (std::uint32_t number = 0; number < request_.n; ++number) {
        Choice& choice = choices_[prompt * request_.n + number];
        if (task.max_tokens == 0 && !task.score_from && !task.pooling) {
            end(choice, FinishReason::length);
            continue;
        }
        if (handle_.cancelled()) {  // Its constraint may never have been compiled.
            end(choice, FinishReason::cancelled);
            continue;
        }
        for (const TokenResult& earlier : replay.confirmed) add_token(choice, earlier);
        task.sampling.choice = replay.choice + number;
        choice.task = request_.model->pipeline().submit(
            task, [this, &choice](const pipe::TaskOutput& output) { receive(choice, output); });
        task.score_from.reset();
    }
}

void Generation::receive(Choice& choice, const pipe::TaskOutput& output) {
    if (output.finish != pipe::Finish::none) choice.task.reset();
    try {
        if (!lost_output_) add_output(choice, output);
    } catch (const std::bad_alloc&) {
        lost_output_ = true;
        handle_.fail(out_of_memory());
    }
}

void Generation::add_output(Choice& choice, const pipe::TaskOutput& output) {
    const std::uint32_t prompt = choice.pending.prompt;
    PromptResult& result = summary_.prompts[prompt];
    const bool is_first_choice = choice.pending.index % request_.n == 0;
    if (is_first_choice) {
        Usage& usage = handle_.usage();
        usage.cached_tokens -= std::exchange(prompts_[prompt].cached_tokens, output.cached_tokens);
        usage.cached_tokens += output.cached_tokens;
    }
    if (!output.embedding.empty())
        result.embedding.assign(output.embedding.begin(), output.embedding.end());
    for (const TokenResult& token : output.results) {
        if (is_first_choice && result.scores && !result.scores->complete()) {
            result.scores->results.push_back(token);
        } else if (!choice.ended) {
            add_token(choice, token);
        }
    }
    // The device does not know stop strings, so it may have gone on after the choice ended.
    if (!choice.ended) finish_task(choice, output);
    if (can_deliver(prompt)) handle_.wake();
}

void Generation::finish_task(Choice& choice, const pipe::TaskOutput& output) {
    switch (output.finish) {
        case pipe::Finish::none:
            return;
        case pipe::Finish::stop:
            return end(choice, FinishReason::stop);
        case pipe::Finish::length:
            return end(choice, FinishReason::length);
        case pipe::Finish::no_token:
            return handle_.fail({errors::no_token,
                                 "The request's options ban every token. Loosen \"bad_words\", "
                                 "\"stop_tokens\" or \"min_tokens\"."});
        case pipe::Finish::non_finite:
            return handle_.fail({errors::non_finite,
                                 "The model gave a logit that is NaN or infinite for this input. "
                                 "Its weights may be damaged."});
        case pipe::Finish::device_fault:
            return handle_.fail({errors::device_fault,
                                 fmt::format("The device failed: {}. Try again.", output.fault)});
    }
}

void Generation::add_token(Choice& choice, const TokenResult& result) {
    const model::Model& model = request_.model->model();
    const std::string_view bytes = request_.opens_text && !choice.last_token
                                       ? model.tokenizer.opening_bytes(result.token)
                                       : model.tokenizer.bytes(result.token);
    count_token(choice);
    choice.pending.results.push_back(result);
    prompts_[choice.pending.prompt].has_output = true;

    // An end token adds no text. Under a constraint, the stop rules remove one that ends the
    // output, and any other is there because the constraint accepted its bytes as text.
    const bool is_end = std::ranges::count(model.generation.end_tokens, result.token) > 0;
    const bool is_hidden =
        request_.skips_special_tokens && model.tokenizer.is_special(result.token);
    const bool was_thinking = choice.text.is_thinking();
    const bool stops = choice.text.add(
        result.token, is_end && !request_.is_constrained ? "" : bytes, is_hidden, choice.pending);
    if (was_thinking || choice.text.is_thinking()) ++handle_.usage().reasoning_tokens;
    if (stops) end(choice, FinishReason::stop);
}

void Generation::count_token(Choice& choice) {
    const Milliseconds age = handle_.age();
    Usage& usage = handle_.usage();
    if (!usage.first_token)
        metrics_.add_first_token(handle_.use().name, usage.first_token.emplace(age));
    if (choice.last_token) metrics_.add_token_gap(handle_.use().name, age - *choice.last_token);
    choice.last_token = age;
    ++usage.completion_tokens;
}

void Generation::end(Choice& choice, FinishReason reason) {
    if (choice.ended) return;
    if (choice.task) request_.model->pipeline().cancel(*choice.task);
    choice.task.reset();
    choice.ended = true;
    choice.text.finish(reason, choice.pending);
    Prompt& prompt = prompts_[choice.pending.prompt];
    prompt.has_output = true;
    --prompt.running_choices;
    --running_choices_;
}

void Generation::cancel_choices() {
    for (Choice& choice : choices_) end(choice, FinishReason::cancelled);
}

bool Generation::can_deliver(std::size_t prompt) const {
    if (running_choices_ == 0) return true;
    const std::optional<PromptScores>& scores = summary_.prompts[prompt].scores;
    const bool is_scoring = scores && !scores->complete() && prompts_[prompt].running_choices > 0;
    return request_.stream && prompts_[prompt].has_output && !is_scoring;
}

std::vector<Piece> Generation::take_pieces() {
    std::vector<Piece> pieces;
    for (std::size_t prompt = 0; prompt < prompts_.size(); ++prompt) {
        if (!can_deliver(prompt)) continue;
        prompts_[prompt].has_output = false;
        for (Choice& choice : std::span(choices_).subspan(prompt * request_.n, request_.n)) {
            if (!choice.pending.results.empty() || choice.pending.finish != FinishReason::none)
                pieces.push_back(take_piece(choice));
        }
    }
    done_ = running_choices_ == 0;
    if (done_) {
        summary_.usage = handle_.usage();
        summary_.total = handle_.age();
    }
    return pieces;
}

Piece Generation::take_piece(Choice& choice) const {
    Piece piece = std::move(choice.pending);
    choice.pending = {.prompt = piece.prompt, .index = piece.index, .is_first = false};
    piece.opens_text = piece.is_first && request_.opens_text;
    return piece;
}

}  // namespace coild::daemon
