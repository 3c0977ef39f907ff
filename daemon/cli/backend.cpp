#include "daemon/cli/backend.h"

#include "daemon/app/instance.h"
#include "daemon/cli/progress_bar.h"

namespace coild::daemon {

Backend::Backend(const Config& config) {
    if (config.connect || config.model.empty()) {
        remote_
            .emplace(config.connect ? *config.connect : default_connect_address(), config.api_key)
            .set_model(config.asked_model);
    } else {
        own_.emplace(config, ProgressBar().callback());
    }
}

Backend::Backend(const Config& config, const Address& address, Protocol protocol) {
    own_.emplace(config, ProgressBar().callback(), [&](Instance& instance) {
        auto listener = std::make_unique<Listener>(address, SocketAccess(), instance.executor());
        instance.server().listen(std::move(listener), std::move(protocol));
    });
}

std::string path_for_daemon(const std::string& path) {
    if (path.empty()) throw std::invalid_argument("The path is empty.");
    return std::filesystem::absolute(path).string();
}

}  // namespace coild::daemon
