#pragma once

#include <optional>
#include <string>

#include "daemon/protocols/socket/client.h"

namespace coild::daemon {

/// A conversation with a daemon's model. Replies go to standard output and notices to standard
/// error. Members throw what the client does, and then change nothing.
class ChatSession {
public:
    /// `options` are fields of the `generate` op.
    ChatSession(Client& client, Json options, std::optional<std::string> system);

    /// Loads this model of the daemon's, and goes on with it. Empty is the one that the client
    /// asks.
    void choose_model(const std::string& name);
    const std::string& model() const { return model_; }

    void set_system(std::optional<std::string> system) { system_ = std::move(system); }
    void clear() { turns_.clear(); }

    /// Prints the reply as it comes. Client::interrupt() ends it early.
    void say(const std::string& text);

private:
    Json request_for(const Json::array_t& turns) const;
    bool leaves_room(const Json::array_t& turns);

    Client& client_;
    Json options_;
    std::optional<std::string> system_;
    Json::array_t turns_;
    std::string model_;
    Json sampling_;
    std::uint32_t context_ = 0;
};

}  // namespace coild::daemon
