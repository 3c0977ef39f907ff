#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/service/metrics.h"
#include "daemon/service/reply_text.h"
#include "daemon/service/request_handle.h"
#include "daemon/service/result.h"
#include "daemon/service/task_limit.h"
#include "pipe/api/task.h"
#include "pipe/async/coroutine.h"

namespace coild::daemon {

/// Makes a request with one choice check tokens that it is given, and go on only if all are right.
struct Replay {
    std::vector<model::Token> expected;
    std::vector<TokenResult> confirmed;  ///< An earlier run's results for the first few of those.
    std::uint32_t max_tokens = UINT32_MAX;
    std::uint32_t choice = 0;
};

/// A request that has been checked, and for whose tasks there is room.
struct AdmittedRequest {
    std::shared_ptr<ServedModel> model;
    TaskLimit::Reservation reservation;
    std::uint32_t n = 1;
    /// One for each prompt. Each of a prompt's `n` choices runs a copy, and only the first scores.
    std::vector<pipe::Task> tasks;
    StopRules stops;
    std::shared_ptr<const model::ReplyRules> reply_rules;
    bool stream = false;
    /// The output starts a new text, so it drops the space that a tokenizer puts before a word.
    bool opens_text = false;
    bool is_constrained = false;  ///< The output keeps every byte that its automaton accepted.
    bool skips_special_tokens = false;
    Replay replay;
};

/// All the choices of one request while they run. Destroying it cancels those that have not ended.
class Generation {
public:
    /// Submits every task without yielding, so no update of the weights comes between two of them.
    Generation(AdmittedRequest request, RequestHandle& handle, Metrics& metrics);
    Generation(const Generation&) = delete;
    Generation& operator=(const Generation&) = delete;
    ~Generation();

    /// Waits for output, and returns a piece for each choice that has some, in the order of their
    /// indexes. Unless the request is streamed, that happens once, at its end. Throws RequestError
    /// if the request fails.
    std::vector<Piece> next(const pipe::Yield& yield);

    /// Waits for the end of a request that only scores or embeds. Throws RequestError if the
    /// request fails or is cancelled.
    Summary result(const pipe::Yield& yield);

    /// Whether next() has returned the last pieces.
    bool done() const { return done_; }

    /// The usage and the total time are set once done(). A prompt's scores are complete before any
    /// of its pieces is returned, unless the request is cancelled first.
    const Summary& summary() const { return summary_; }

private:
    struct Prompt {
        std::uint32_t running_choices;
        std::uint32_t cached_tokens = 0;
        bool has_output = false;  ///< A choice has something that next() has not returned.
    };

    struct Choice {
        ReplyText text;
        Piece pending;
        std::optional<pipe::TaskId> task;        ///< Set while the pipeline has it.
        std::optional<Milliseconds> last_token;  ///< The request's age at that token.
        bool ended = false;
    };

    void submit(std::uint32_t prompt, pipe::Task task);
    void receive(Choice& choice, const pipe::TaskOutput& output);
    void add_output(Choice& choice, const pipe::TaskOutput& output);
    void finish_task(Choice& choice, const pipe::TaskOutput& output);
    void add_token(Choice& choice, const TokenResult& result);
    void count_token(Choice& choice);
    void end(Choice& choice, FinishReason reason);
    void cancel_choices();
    bool can_deliver(std::size_t prompt) const;
    std::vector<Piece> take_pieces();
    Piece take_piece(Choice& choice) const;

    AdmittedRequest request_;
    RequestHandle& handle_;
    Metrics& metrics_;
    std::vector<Prompt> prompts_;
    std::vector<Choice> choices_;
    std::size_t running_choices_;
    Summary summary_;
    bool done_ = false;
    bool lost_output_ = false;  ///< Memory ran out, so the request must end with that error.
};

}  // namespace coild::daemon
