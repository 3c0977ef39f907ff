#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/net/peer.h"
#include "daemon/service/generation.h"
#include "daemon/service/job_lanes.h"
#include "daemon/service/metrics.h"
#include "daemon/service/model_registry.h"
#include "daemon/service/policy.h"
#include "daemon/service/prompts.h"
#include "daemon/service/request.h"
#include "daemon/service/request_handle.h"
#include "daemon/service/response_store.h"

namespace coild::daemon {

/// Everything that the daemon does for a client. A protocol only translates between its own
/// messages and these members. They are called on the serving thread, and throw RequestError for
/// whatever a client can get wrong.
class Service {
public:
    Service(ModelRegistry& models, Policy policy, pipe::WorkerPool& workers);

    ModelRegistry& models() const { return models_; }
    const JobLanes& jobs() const { return jobs_; }
    ResponseStore& responses() { return responses_; }
    const Policy& policy() const { return policy_; }
    const Limits& limits() const { return policy_.limits; }

    /// Requests and connections that have begun keep the limits that they began with.
    void set_policy(Policy policy) { policy_ = std::move(policy); }

    /// A client is one connection. Back-pressure applies to each client as a whole.
    pipe::ClientId add_client(Peer peer);
    void remove_client(pipe::ClientId client);
    void set_paused(pipe::ClientId client, bool paused);
    const Peer& peer(pipe::ClientId client) const { return peers_.at(client); }
    std::size_t clients() const { return peers_.size(); }

    /// Throws `unauthorized` if the daemon has API keys and `key` is neither one of them nor an
    /// admin key. A key that passes becomes the request's sender.
    void authorise(RequestHandle& handle, std::string_view key) const;

    /// Throws `forbidden` unless `key` is an admin key, or the client is root or the daemon's own
    /// user on a Unix socket.
    void authorise_admin(pipe::ClientId client, std::string_view key) const;

    /// From then on, protocols answer new work with shutting_down().
    void begin_drain() { draining_ = true; }
    bool draining() const { return draining_; }

    /// Returns the number of tasks in a request with `n` choices for each prompt. Throws
    /// `invalid_request` if a client may never have so many.
    std::uint32_t count_tasks(const PromptRequest& request, std::uint32_t n) const;

    /// The model that the request names, loaded if need be. The handle keeps it loaded.
    std::shared_ptr<ServedModel> model_for(const ModelRequest& request, RequestHandle& handle,
                                           const pipe::Yield& yield);
    /// The same, but it starts the request's deadline first.
    std::shared_ptr<ServedModel> model_for(const PromptRequest& request, RequestHandle& handle,
                                           const pipe::Yield& yield);

    /// Checks the request and starts its tasks. `handle` must outlive the result.
    Generation generate(GenerateRequest request, RequestHandle& handle, const pipe::Yield& yield,
                        Replay replay = {});

    Summary score(const ScoreRequest& request, RequestHandle& handle, const pipe::Yield& yield);
    Summary embed(const EmbedRequest& request, RequestHandle& handle, const pipe::Yield& yield);
    /// Each prompt's embedding is its score.
    Summary rerank(const RerankRequest& request, RequestHandle& handle, const pipe::Yield& yield);
    std::vector<Token> tokenize(TokenizeRequest request, RequestHandle& handle,
                                const pipe::Yield& yield);
    /// The tokens in the prompt that generate() would make of a conversation.
    std::size_t count_prompt(GenerateRequest request, RequestHandle& handle,
                             const pipe::Yield& yield);
    std::string detokenize(const DetokenizeRequest& request, RequestHandle& handle,
                           const pipe::Yield& yield);

    /// Logs and counts a request that has ended; `error` is null if it succeeded. `protocol` and
    /// `op` become labels of metrics, so they must never be a client's text.
    void report(std::string_view protocol, std::string_view op, const RequestHandle& handle,
                const RequestError* error = nullptr);

    /// For Prometheus, in its text format 0.0.4.
    std::string metrics_text() const;
    std::chrono::duration<double> uptime() const { return RequestHandle::Clock::now() - started_; }

private:
    bool has_room_for(const Peer& peer) const;
    std::uint32_t task_capacity(const ModelEntry& entry) const;

    /// Reserves room for the request's tasks, and makes a task for each prompt.
    AdmittedRequest admit(const std::shared_ptr<ServedModel>& model, const PromptRequest& request,
                          std::uint32_t n, const MakeTask& make_task, RequestHandle& handle,
                          const pipe::Yield& yield);
    /// Runs a task for each prompt to its end.
    Summary run(const std::shared_ptr<ServedModel>& model, const PromptRequest& request,
                const MakeTask& make_task, RequestHandle& handle, const pipe::Yield& yield);
    AutomatonCache::Pointer compile(ServedModel& model, const OutputConstraint& constraint,
                                    RequestHandle& handle, const pipe::Yield& yield);

    ModelRegistry& models_;
    Policy policy_;
    std::map<pipe::ClientId, Peer> peers_;
    JobLanes jobs_;
    Metrics metrics_;
    ResponseStore responses_;
    RequestHandle::Clock::time_point started_ = RequestHandle::Clock::now();
    pipe::ClientId last_client_ = 0;
    std::set<pipe::ClientId> paused_;
    bool draining_ = false;
};

}  // namespace coild::daemon
