#pragma once

#include "daemon/app/config.h"
#include "daemon/server/server.h"
#include "daemon/service/service.h"
#include "model/io/progress.h"
#include "model/loader/model.h"
#include "pipe/engine/runtime.h"
#include "pipe/weights/source.h"

namespace coild::daemon {

/// Finds the configured model, downloading it if need be, opens it and applies the configured
/// updates.
pipe::Source open_model(const Config& config, pipe::WorkerPool& workers,
                        const model::Progress& progress);

/// A whole daemon: the runtime with the configured models, the service and the server.
class Instance {
public:
    /// Blocks while the models are loaded and the kernels are compiled.
    Instance(const Config& config, Policy policy, const model::Progress& progress);

    pipe::Executor executor() { return runtime_.executor(); }
    Server& server() { return server_; }
    Service& service() { return service_; }

    /// Serves on the calling thread until the server has ended and the devices are idle. If a
    /// device is lost, this tells the clients and exits with status 1, so that a supervisor starts
    /// a new process. `on_end` must end any coroutine that the caller has spawned.
    void run(const std::function<void()>& on_end = {});

private:
    pipe::Runtime runtime_;
    Service service_;
    Server server_;
    bool server_ended_ = false;
    bool device_lost_ = false;
};

}  // namespace coild::daemon
