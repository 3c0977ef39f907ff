#include "daemon/service/generation.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipe/exec/pipeline.h"

namespace coild::daemon {

Generation::Generation(pipe::Pipeline& pipeline, const model::Model& model, Metrics& metrics,
                       Call& call, Order order)
    : pipeline_(pipeline),
      model_(model),
      metrics_(metrics),
      call_(call),
      places_(std::move(order.places)),
      stops_{Patterns(order.stop_strings), Patterns(order.task.stops), order.task.min_tokens},
      stream_(order.stream),
      opens_text_(order.opens_text),
      constrained_(order.task.automaton != nullptr),
      choices_(order.choices, Choice{OutputText(stops_)}),
      running_(order.choices) {
    pipe::Task& task = order.task;
    summary_.seed = static_cast<std::int64_t>(task.sampling.seed);
    summary_.prompt_tokens = static_cast<std::uint32_t>(task.prompt.size());
    summary_.weights_version = pipeline.version().weights_version;
    summary_.fingerprint = pipeline.version().fingerprint;
    call.usage().prompt_tokens += summary_.prompt_tokens;
    if (task.score_from) {
        summary_.scores = PromptScores{task.prompt, *task.score_from};
        if (summary_.scores->complete()) task.score_from.reset();
    }
    task.client = call.client();
    try {
        submit(std::move(task));
    } catch (const std::exception&) {
        cancel_choices();  // No destructor will run, and the tasks' handlers point here.
        throw;
    }
}

Generation::~Generation() {
    cancel_choices();
}

std::vector<Piece> Generation::next(const pipe::Yield& yield) {
    for (;;) {
        if (auto pieces = poll()) return std::move(*pieces);
        call_.wait(yield);
    }
}

std::optional<std::vector<Piece>> Generation::poll() {
    // A result that is already whole is delivered, whatever has happened since.
    if (running_ > 0) call_.check();
    if (call_.cancelled()) cancel_choices();
    if (!ready()) return std::nullopt;
    return take_pieces();
}

Summary Generation::result(const pipe::Yield& yield) {
    if (next(yield).front().finish == FinishReason::cancelled)
        throw RequestError(errors::cancelled, "The request was cancelled.");
    return summary_;
}

void Generation::submit(pipe::Task task) {
    for (std::uint32_t index = 0; index < choices_.size(); ++index) {
        Choice& choice = choices_[index];
        choice.news.choice = task.sampling.choice = index;
        if (task.max_tokens == 0 && !task.score_from && !task.pooling) {
            end(choice, FinishReason::length);
            continue;
        }
        choice.task = pipeline_.submit(
            task, [this, &choice](const pipe::TaskOutput& output) { receive(choice, output); });
        task.score_from.reset();
    }
}

void Generation::receive(Choice& choice, const pipe::TaskOutput& output) {
    if (output.finish != pipe::Finish::none) choice.task.reset();
    const bool is_first = choice.news.choice == 0;
    if (is_first) {
        call_.usage().cached_tokens -= summary_.cached_tokens;
        call_.usage().cached_tokens += summary_.cached_tokens = output.cached_tokens;
    }
    if (!output.embedding.empty())
        summary_.embedding.assign(output.embedding.begin(), output.embedding.end());
    for (const TokenResult& result : output.results) {
        if (is_first && summary_.scores && !summary_.scores->complete()) {
            summary_.scores->results.push_back(result);
        } else if (!choice.ended) {
            add_token(choice, result);
        }
    }
    // After a stop string, whatever else the device went on to do is surplus.
    switch (choice.ended ? pipe::Finish::none : output.finish) {
        case pipe::Finish::none:
            break;
        case pipe::Finish::stop:
            end(choice, FinishReason::stop);
            break;
        case pipe::Finish::length:
            end(choice, FinishReason::length);
            break;
        case pipe::Finish::no_token:
            return call_.fail({errors::no_token,
                               "The request's options ban every token. Loosen \"bad_words\", "
                               "\"stop_tokens\" or \"min_tokens\"."});
        case pipe::Finish::non_finite:
            return call_.fail({errors::non_finite,
                               "The model gave a logit that is NaN or infinite for this input. "
                               "Its weights may be damaged."});
        case pipe::Finish::device_fault:
            return call_.fail({errors::device_fault,
                               fmt::format("The device failed: {}. Try again.", output.fault)});
    }
    if (ready()) call_.wake();
}

void Generation::add_token(Choice& choice, const TokenResult& result) {
    const model::Tokenizer& tokenizer = model_.tokenizer;
    const std::string_view bytes = opens_text_ && !choice.last_token
                                       ? tokenizer.opening_bytes(result.token)
                                       : tokenizer.bytes(result.token);
    count_token(choice);
    choice.news.results.push_back(result);
    has_news_ = true;

    // An end token that does not stop a constrained task is one whose bytes the automaton took.
    const std::vector<model::Token>& ends = model_.generation.end_tokens;
    const bool is_end = std::find(ends.begin(), ends.end(), result.token) != ends.end();
    if (choice.text.add(result.token, is_end && !constrained_ ? "" : bytes))
        end(choice, FinishReason::stop);
}

void Generation::count_token(Choice& choice) {
    const auto age = call_.age();
    Usage& usage = call_.usage();
    if (!summary_.first_token) summary_.first_token = age;
    if (!usage.first_token) metrics_.add_first_token(usage.first_token.emplace(age));
    if (choice.last_token) metrics_.add_token_gap(age - *choice.last_token);
    choice.last_token = age;
    ++summary_.completion_tokens;
    ++usage.completion_tokens;
}

void Generation::end(Choice& choice, FinishReason reason) {
    if (choice.ended) return;
    if (choice.task) pipeline_.cancel(*choice.task);
    choice.task.reset();
    choice.ended = true;
    choice.text.finish();
    choice.news.finish = reason;
    has_news_ = true;
    --running_;
}

void Generation::cancel_choices() {
    for (Choice& choice : choices_) end(choice, FinishReason::cancelled);
}

bool Generation::ready() const {
    if (running_ == 0) return true;
    return stream_ && has_news_ && (!summary_.scores || summary_.scores->complete());
}

std::vector<Piece> Generation::take_pieces() {
    std::vector<Piece> pieces;
    for (Choice& choice : choices_) {
        if (choice.news.results.empty() && choice.news.finish == FinishReason::none) continue;
        choice.news.text = choice.text.take();
        pieces.push_back(std::exchange(choice.news, Piece{choice.news.choice}));
    }
    has_news_ = false;
    done_ = running_ == 0;
    if (done_) summary_.total = call_.age();
    return pieces;
}

}  // namespace coild::daemon
