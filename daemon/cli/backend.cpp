#include "daemon/cli/backend.h"

#include <sys/socket.h>
#include <boost/asio/post.hpp>

#include <array>
#include <system_error>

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
        start(config);
    }
}

Backend::Backend(const Config& config, Private /*tag*/) {
    start(config);
}

void Backend::start(const Config& config) {
    std::vector<ModelSettings> models = configured_models(config);
    for (ModelSettings& model : models) {
        model.preload = &model == &models.back() && !config.model.empty();
        model.idle_unload.emplace(0);
    }
    instance_ = std::make_unique<Instance>(make_catalog(config, models), config.capacity,
                                           Policy{config.limits}, ProgressBar().callback());
    client_ = std::make_unique<Client>(connect(socket_protocol()));
    thread_ = std::jthread([this] { instance_->run(); });
}

int Backend::connect(const Protocol& protocol) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw std::system_error(errno, std::generic_category(), "Cannot make a pair of sockets");
    const auto add = [this, protocol, theirs = ends[1]] {
        instance_->server().add({instance_->executor(), {AF_UNIX, 0}, theirs}, protocol);
    };
    if (thread_.joinable())
        boost::asio::post(instance_->executor(), add);
    else
        add();
    return ends[0];
}

Backend::~Backend() = default;

std::string path_for_daemon(const std::string& path) {
    if (path.empty()) throw std::invalid_argument("The path is empty.");
    return std::filesystem::absolute(path).string();
}

}  // namespace coild::daemon
