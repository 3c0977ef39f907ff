#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "daemon/cli/command.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/cli/stop_signals.h"
#include "daemon/instance.h"
#include "daemon/socket/connection.h"
#if __has_include("daemon/http/protocol.h")
#include "daemon/http/protocol.h"
#endif

namespace coild::daemon {
namespace {

/// The usual soft limit of 1,024 descriptors is there for select(), which nothing here uses.
void raise_descriptor_limit() {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

void serve(const Invocation& invocation) {
    const Config& config = invocation.config;
    StopSignals signals;
    std::signal(SIGPIPE, SIG_IGN);  // A log that nobody reads any more must not end the daemon.
    raise_descriptor_limit();
    std::vector<Address> addresses = config.listen;
    if (addresses.empty()) addresses.push_back(default_listen_address());
    for (const Address& address : addresses) Listener::check(address);

    Instance instance(config, read_policy(config), ProgressBar().callback());
    const pipe::EngineOptions& engine = instance.service().engine().options;
    spdlog::info("Serving {} on {}: {} weights, depth {}, up to {} tasks.",
                 instance.service().name(), engine.device, engine.weights, engine.depth,
                 engine.max_tasks);

    const StopSignals::Handler on_signal(signals, [&] {
        spdlog::info("Stopping.");
        boost::asio::post(instance.executor(), [&] { instance.server().drain(); });
    });
    const auto listen = [&](const Address& address, Protocol protocol) {
        auto listener =
            std::make_unique<Listener>(address, config.socket_access, instance.executor());
        Address bound = listener->address();
        instance.server().listen(std::move(listener), protocol);
        return bound;
    };
    for (Address& address : addresses) address = listen(address, socket_protocol());
    for (const Address& address : addresses) spdlog::info("Listening on {}", address.text());
#if __has_include("daemon/http/protocol.h")
    if (config.http)
        spdlog::info("Listening on http://{}",
                     listen(*config.http, http_protocol()).host_and_port());
#endif
    instance.run();
}

}  // namespace

Command serve_command() {
    return {.name = "serve",
            .help = "Load a model and answer requests on sockets",
            .source = Command::Source::served,
            .run = serve};
}

}  // namespace coild::daemon
