#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/service/call.h"
#include "daemon/service/metrics.h"
#include "daemon/service/output_text.h"
#include "daemon/service/queue.h"
#include "daemon/service/result.h"
#include "model/loader/model.h"
#include "pipe/api/task.h"
#include "pipe/async/coroutine.h"

namespace coild::pipe {
class Pipeline;
}

namespace coild::daemon {

/// A request that has been checked and admitted.
struct Order {
    pipe::Task task;  ///< Every choice runs a copy; only the first scores the prompt.
    Queue::BufferViews places;
    std::uint32_t choices = 1;
    std::vector<std::string> stop_strings;
    bool stream = false;
    bool opens_text = false;  ///< The output is a text of its own, and continues none.
};

/// A request's tasks while they run. Destroying it cancels those that have not ended.
class Generation {
public:
    Generation(pipe::Pipeline& pipeline, const model::Model& model, Metrics& metrics, Call& call,
               Order order);
    Generation(const Generation&) = delete;
    Generation& operator=(const Generation&) = delete;
    ~Generation();

    /// Waits for news and returns a piece for each choice that has some. Unless the request is
    /// streamed, that is once, at its end. Throws RequestError if the request fails.
    std::vector<Piece> next(const pipe::Yield& yield);

    /// The same without waiting, for a context that has several generations on one call.
    std::optional<std::vector<Piece>> poll();

    /// Waits for the end of a request that only scores or embeds. Throws `cancelled` if it was.
    Summary result(const pipe::Yield& yield);

    /// Whether next() has returned the last pieces.
    bool done() const { return done_; }

    /// Whole once done(). The prompt's scores come before any piece, unless it is cancelled first.
    const Summary& summary() const { return summary_; }

private:
    struct Choice {
        OutputText text;
        Piece news;
        std::optional<pipe::TaskId> task;                 ///< Set while the pipeline has it.
        std::optional<Call::Clock::duration> last_token;  ///< The call's age then.
        bool ended = false;
    };

    void submit(pipe::Task task);
    void receive(Choice& choice, const pipe::TaskOutput& output);
    void add_token(Choice& choice, const TokenResult& result);
    void count_token(Choice& choice);
    void end(Choice& choice, FinishReason reason);
    void cancel_choices();
    bool ready() const;
    std::vector<Piece> take_pieces();

    pipe::Pipeline& pipeline_;
    const model::Model& model_;
    Metrics& metrics_;
    Call& call_;
    Queue::BufferViews places_;
    StopRules stops_;
    bool stream_;
    bool opens_text_;
    bool constrained_;
    std::vector<Choice> choices_;
    std::size_t running_;
    Summary summary_;
    bool has_news_ = false;
    bool done_ = false;
};

}  // namespace coild::daemon
