#pragma once

#include "daemon/app/config.h"
#include "daemon/server/server.h"
#include "daemon/service/service.h"
#include "model/io/progress.h"
#include "model/loader/model.h"
#include "pipe/engine/runtime.h"

namespace coild::daemon {

/// Finds the configured model, downloading it if need be, opens it and applies the configured
/// updates.
model::Model open_model(const Config& config, pipe::WorkerPool& workers,
                        const model::Progress& progress);

/// One model being served: everything from the device up to the sockets, on one thread.
class Instance {
public:
    /// Blocks while the model is loaded and the kernels are compiled.
    Instance(const Config& config, Policy policy, const model::Progress& progress);

    pipe::Executor executor() { return runtime_.executor(); }
    Server& server() { return server_; }
    Service& service() { return service_; }

    /// Returns when the server has ended and the device is quiet. If the device is lost, this tells
    /// the clients and ends the process with status 1, for its supervisor to start another.
    /// `on_end` must end any context that the caller has spawned.
    void run(const std::function<void()>& on_end = {});

private:
    pipe::Runtime runtime_;
    std::shared_ptr<pipe::LoadedModel> model_;
    Service service_;
    Server server_;
    bool server_ended_ = false;
    bool device_lost_ = false;
};

}  // namespace coild::daemon
