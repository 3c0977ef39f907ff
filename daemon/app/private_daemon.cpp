#include "daemon/app/private_daemon.h"

#include <fcntl.h>

#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>

#include "daemon/app/instance.h"
#include "daemon/protocols/socket/connection.h"

namespace coild::daemon {

PrivateDaemon::PrivateDaemon(const Config& config, const model::Progress& progress,
                             const std::function<void(Instance&)>& prepare) {
    std::vector<ModelSettings> models = configured_models(config);
    for (ModelSettings& model : models) {
        model.preload = &model == &models.back() && !config.model.empty();
        model.idle_unload.emplace(0);
    }
    instance_ = std::make_unique<Instance>(make_catalog(config, models), config.capacity,
                                           Policy{config.limits});
    instance_->load(progress);
    if (prepare) prepare(*instance_);
    client_ = connect();  // A server without connections or listeners would end at once.
    thread_ = std::jthread([this] { instance_->run(); });
}

// NOLINTNEXTLINE(bugprone-exception-escape): a daemon that cannot be told to stop would never end.
PrivateDaemon::~PrivateDaemon() {
    boost::asio::post(instance_->executor(), [this] { instance_->server().stop(); });
}

std::unique_ptr<Client> PrivateDaemon::connect() const {
    using Local = boost::asio::local::stream_protocol::socket;
    Local ours(instance_->executor());
    const auto theirs = std::make_shared<Local>(instance_->executor());
    boost::asio::local::connect_pair(ours, *theirs);
    // A child process of the library's host would otherwise keep the connection open.
    for (Local* end : {&ours, theirs.get()}) fcntl(end->native_handle(), F_SETFD, FD_CLOEXEC);
    // A client needs descriptors of its own. If there are none, both ends must still be closed.
    auto client = std::make_unique<Client>(ours.native_handle());
    ours.release();
    boost::asio::post(instance_->executor(), [this, theirs] {
        instance_->server().add(std::move(*theirs), socket_protocol());
    });
    return client;
}

}  // namespace coild::daemon
