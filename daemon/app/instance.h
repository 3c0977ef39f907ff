#pragma once

#include "daemon/app/config.h"
#include "daemon/server/server.h"
#include "daemon/service/service.h"
#include "model/io/progress.h"
#include "pipe/engine/runtime.h"

namespace coild::daemon {

/// The names of these models, and of the pulled ones if the config offers them.
ModelCatalog make_catalog(const Config& config, const std::vector<ModelSettings>& models);

/// A whole daemon: the runtime with the configured models, the service and the server.
class Instance {
public:
    Instance(ModelCatalog catalog, Capacity capacity, Policy policy);

    /// Blocks while it loads the models that are to be preloaded. It must come before run().
    void load(const model::Progress& progress) { models_.start(progress); }

    pipe::Executor executor() { return runtime_.executor(); }
    Server& server() { return server_; }
    Service& service() { return service_; }

    /// Serves on the calling thread until the server has ended and the devices are idle. If a
    /// device is lost, this tells the clients and exits with status 1, so that a supervisor starts
    /// a new process. `on_end` must end any coroutine that the caller has spawned.
    void run(const std::function<void()>& on_end = {});

private:
    pipe::Runtime runtime_;
    ModelRegistry models_;
    Service service_;
    Server server_;
    bool server_ended_ = false;
    bool device_lost_ = false;
};

}  // namespace coild::daemon
