#include "daemon/cli/backend.h"

#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include "daemon/app/instance.h"
#include "daemon/cli/progress_bar.h"
#include "daemon/protocols/socket/connection.h"

namespace coild::daemon {

Backend::Backend(const Config& config) {
    if (config.connect || config.model.empty()) {
        client_ = std::make_unique<Client>(
            config.connect ? *config.connect : default_connect_address(), config.api_key);
        return;
    }
    instance_ = std::make_unique<Instance>(config, Policy{config.limits}, ProgressBar().callback());
    boost::asio::local::stream_protocol::socket ours(instance_->executor());
    boost::asio::local::stream_protocol::socket theirs(instance_->executor());
    boost::asio::local::connect_pair(ours, theirs);
    client_ = std::make_unique<Client>(ours.release());
    instance_->server().add(std::move(theirs), socket_protocol());
    thread_ = std::jthread([this] { instance_->run(); });
}

Backend::~Backend() = default;

std::string path_for_daemon(const std::string& path) {
    if (path.empty()) throw std::invalid_argument("The path is empty.");
    return std::filesystem::absolute(path).string();
}

}  // namespace coild::daemon
