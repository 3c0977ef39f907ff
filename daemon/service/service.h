#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "daemon/net/peer.h"
#include "daemon/service/admin.h"
#include "daemon/service/automata.h"
#include "daemon/service/call.h"
#include "daemon/service/chat.h"
#include "daemon/service/generation.h"
#include "daemon/service/metrics.h"
#include "daemon/service/policy.h"
#include "daemon/service/queue.h"
#include "daemon/service/request.h"
#include "daemon/service/task_builder.h"
#include "daemon/service/worker.h"
#include "model/loader/model.h"
#include "pipe/api/engine_options.h"
#include "pipe/exec/pipeline.h"

namespace coild::daemon {

/// What the daemon does, in types that belong to no protocol. It is used from the pipeline's thread
/// only, and whatever a client can get wrong is thrown as a RequestError.
class Service {
public:
    Service(const std::string& name, pipe::LoadedModel& model, Chat chat, Policy policy,
            const pipe::Executor& executor);

    /// Requests and connections that have begun keep the limits that they began with.
    void set_policy(Policy policy);

    /// A client is a connection: the unit of fairness and of back-pressure.
    pipe::ClientId add_client(Peer peer);
    void remove_client(pipe::ClientId client);
    void set_paused(pipe::ClientId client, bool paused) { pipeline_.set_paused(client, paused); }

    const Peer& peer(pipe::ClientId client) const { return peers_.at(client); }

    /// Throws `unauthorized` if there are API keys and this is none of them, nor an admin key.
    void authorise(std::string_view key) const;

    /// Throws `forbidden` unless this is an admin key, or the client is root or the daemon's own
    /// user on a Unix socket.
    Admin& admin(pipe::ClientId client, std::string_view key);

    /// From then on, a protocol answers new work with shutting_down().
    void begin_drain() { draining_ = true; }
    bool draining() const { return draining_; }

    /// Logs and counts a request that has ended; `error` is null if it succeeded. `protocol` and
    /// `op` become labels, so they must be the daemon's own words.
    void report(std::string_view protocol, std::string_view op, const Call& call,
                const RequestError* error = nullptr);

    /// For Prometheus, in its text format 0.0.4.
    std::string metrics_text() const { return metrics_.text(*this); }

    /// Checks the request and starts its tasks. `call` must outlive the result.
    Generation generate(const GenerateRequest& request, Call& call, const pipe::Yield& yield);

    /// The summary's scores are complete.
    Summary score(const ScoreRequest& request, Call& call, const pipe::Yield& yield);

    /// Like generate(). Once it is done, and unless it was cancelled, its summary has the
    /// embedding.
    Generation embed(const EmbedRequest& request, Call& call, const pipe::Yield& yield);

    /// Gives a prompt's tokens, so with any start token that the tokenizer adds.
    std::vector<Token> tokenize(const std::string& text, Call& call, const pipe::Yield& yield);
    std::string detokenize(const std::vector<Token>& tokens, Call& call, const pipe::Yield& yield);

    const std::string& name() const { return name_; }
    const model::Model& model() const { return model_; }
    const pipe::EngineInfo& engine() const { return engine_; }
    const pipe::VersionInfo& version() const { return pipeline_.version(); }
    const Chat& chat() const { return chat_; }
    bool auditing() const { return pipeline_.audit_stats().has_value(); }
    const Limits& limits() const { return policy_.limits; }
    const Policy& policy() const { return policy_; }
    pipe::PipelineStats stats() const { return pipeline_.stats(); }
    std::size_t clients() const { return peers_.size(); }
    std::chrono::duration<double> uptime() const { return Call::Clock::now() - started_; }
    Worker& worker() { return worker_; }

private:
    Generation start(Order order, Call& call);
    std::vector<Token> prepare(const PromptRequest& request, Call& call, const pipe::Yield& yield);
    Automata::Pointer compile(const OutputForm& form, Call& call, const pipe::Yield& yield);

    std::string name_;
    const model::Model& model_;
    Chat chat_;
    const pipe::EngineInfo& engine_;
    pipe::Pipeline& pipeline_;
    Admin admin_;
    Policy policy_;
    Metrics metrics_;
    TaskBuilder tasks_;
    Queue queue_;
    Automata automata_;
    Worker worker_;
    Call::Clock::time_point started_ = Call::Clock::now();
    pipe::ClientId last_client_ = 0;
    std::map<pipe::ClientId, Peer> peers_;
    bool draining_ = false;
};

}  // namespace coild::daemon
