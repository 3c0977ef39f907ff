#include "daemon/cli/backend.h"

#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>

#include "daemon/app/instance.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/protocols/socket/connection.h"

namespace coild::daemon {

Backend::Backend(const Config& config) {
    if (config.connect || config.model.empty()) {
        client_ = std::make_unique<Client>(
            config.connect ? *config.connect : default_connect_address(), config.api_key);
        client_->set_model(config.asked_model);
    } else {
        make_instance(config);
        thread_ = std::jthread([this] { instance_->run(); });
    }
}

Backend::Backend(const Config& config, const Address& address, Protocol protocol) {
    make_instance(config);
    auto listener = std::make_unique<Listener>(address, SocketAccess(), instance_->executor());
    instance_->server().listen(std::move(listener), std::move(protocol));
    thread_ = std::jthread([this] { instance_->run(); });
}

void Backend::make_instance(const Config& config) {
    std::vector<ModelSettings> models = configured_models(config);
    for (ModelSettings& model : models) {
        model.preload = &model == &models.back() && !config.model.empty();
        model.idle_unload.emplace(0);
    }
    instance_ = std::make_unique<Instance>(make_catalog(config, models), config.capacity,
                                           Policy{config.limits}, ProgressBar().callback());
    boost::asio::local::stream_protocol::socket ours(instance_->executor());
    boost::asio::local::stream_protocol::socket theirs(instance_->executor());
    boost::asio::local::connect_pair(ours, theirs);
    client_ = std::make_unique<Client>(ours.release());
    instance_->server().add(std::move(theirs), socket_protocol());
}

// NOLINTNEXTLINE(bugprone-exception-escape): a daemon that cannot be told to stop would never end.
Backend::~Backend() {
    if (instance_) boost::asio::post(instance_->executor(), [this] { instance_->server().stop(); });
}

std::string path_for_daemon(const std::string& path) {
    if (path.empty()) throw std::invalid_argument("The path is empty.");
    return std::filesystem::absolute(path).string();
}

}  // namespace coild::daemon
