#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "daemon/service/call.h"
#include "daemon/service/generation.h"
#include "daemon/service/limits.h"
#include "daemon/service/queue.h"
#include "daemon/service/request.h"
#include "daemon/service/task_builder.h"
#include "daemon/service/worker.h"
#include "model/model.h"
#include "pipe/engine_options.h"
#include "pipe/pipeline.h"

namespace coild::daemon {

/// What the daemon does, in types that belong to no protocol. It is used from the pipeline's thread
/// only, and whatever a client can get wrong is thrown as a RequestError.
class Service {
public:
    Service(const std::string& name, const model::Model& model, const pipe::EngineInfo& engine,
            pipe::Pipeline& pipeline, const Limits& limits, const pipe::Executor& executor);

    /// A client is a connection: the unit of fairness and of back-pressure.
    pipe::ClientId add_client();
    void remove_client(pipe::ClientId client);
    void set_paused(pipe::ClientId client, bool paused) { pipeline_.set_paused(client, paused); }

    /// Checks the request and starts its tasks. `call` must outlive the result.
    Generation generate(const GenerateRequest& request, Call& call, const pipe::Yield& yield);

    /// The summary's scores are complete.
    Summary score(const ScoreRequest& request, Call& call, const pipe::Yield& yield);

    std::vector<Token> tokenize(const std::string& text, const pipe::Yield& yield);
    std::string detokenize(const std::vector<Token>& tokens, const pipe::Yield& yield);

    const std::string& name() const { return name_; }
    const model::Model& model() const { return model_; }
    const pipe::EngineInfo& engine() const { return engine_; }
    const Limits& limits() const { return limits_; }
    pipe::PipelineStats stats() const { return pipeline_.stats(); }
    std::uint32_t clients() const { return clients_; }
    std::chrono::duration<double> uptime() const { return Call::Clock::now() - started_; }
    Worker& worker() { return worker_; }

private:
    std::vector<Token> prepare(const PromptRequest& request, Call& call, const pipe::Yield& yield);

    std::string name_;
    const model::Model& model_;
    const pipe::EngineInfo& engine_;
    pipe::Pipeline& pipeline_;
    Limits limits_;
    TaskBuilder tasks_;
    Queue queue_;
    Worker worker_;
    Call::Clock::time_point started_ = Call::Clock::now();
    pipe::ClientId last_client_ = 0;
    std::uint32_t clients_ = 0;
};

}  // namespace coild::daemon
