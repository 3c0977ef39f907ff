#pragma once

#include <boost/asio/io_context.hpp>

#include "daemon/app/config.h"
#include "daemon/server/server.h"
#include "daemon/service/service.h"
#include "model/io/progress.h"
#include "model/loader/model.h"
#include "pipe/engine/engine.h"
#include "pipe/exec/pipeline.h"

namespace coild::daemon {

/// Finds the configured model, downloading it if need be, opens it and applies the configured
/// updates.
model::Model open_model(const Config& config, const model::Progress& progress);

/// One model being served: everything from the device up to the sockets, on one thread.
class Instance {
public:
    /// Blocks while the model is loaded and the kernels are compiled.
    Instance(const Config& config, Policy policy, const model::Progress& progress);

    pipe::Executor executor() { return io_.get_executor(); }
    Server& server() { return server_; }
    Service& service() { return service_; }

    /// Returns when the server has ended and the device is quiet. If the device is lost, this tells
    /// the clients and ends the process with status 1, for its supervisor to start another.
    /// `on_end` must end any context that the caller has spawned.
    void run(const std::function<void()>& on_end = {});

private:
    void run_pipeline(const pipe::Yield& yield);

    model::Model model_;
    Chat chat_;  ///< Before the engine, so that a bad template is refused at once.
    pipe::Engine engine_;
    boost::asio::io_context io_{1};
    pipe::Pipeline pipeline_;
    Service service_;
    Server server_;
    bool server_ended_ = false;
    bool device_lost_ = false;
};

}  // namespace coild::daemon
