#pragma once

#include <functional>
#include <map>
#include <string>

#include "daemon/protocols/socket/message.h"
#include "daemon/service/service.h"

namespace coild::daemon {

/// One client's requests in flight. It answers each message through the service, in a context of
/// its own, and sees to it that each gets exactly one last reply.
class Session {
public:
    /// `send` takes a reply and `on_idle` hears that no request is left. Neither may yield.
    Session(Service& service, pipe::ClientId client, pipe::Executor executor,
            std::function<void(std::string)> send, std::function<void()> on_idle);

    void start(Message message);

    /// Ends every request in flight with this error.
    void fail_all(const RequestError& error);

    /// Says whether the client is behind with its replies.
    void set_full(bool full);

    /// Whether any request so far has been let in.
    bool authorised() const { return authorised_; }

    /// A session may be destroyed only while it is idle.
    bool idle() const { return calls_.empty(); }

private:
    static constexpr std::string_view protocol_name = "socket";

    void check(const Message& message);
    /// Leaves the message alone if it throws.
    void launch(Message&& message);
    void refuse(const Message& message, const Call& call, const RequestError& error);
    bool cancel(const std::string& target);
    void answer(Message& message, Call& call, const pipe::Yield& yield);
    void generate(const std::string& id, GenerateRequest& request, Call& call,
                  const pipe::Yield& yield);
    /// Sends what `write` gives, off this thread if that has many `entries`.
    void send_large(std::size_t entries, const std::function<std::string()>& write,
                    const pipe::Yield& yield);

    Service& service_;
    pipe::ClientId client_;
    pipe::Executor executor_;
    std::function<void(std::string)> send_;
    std::function<void()> on_idle_;
    std::multimap<std::string, Call> calls_;  ///< By id; only requests without one share a key.
    std::uint32_t in_flight_ = 0;             ///< Counts each choice.
    pipe::Signal room_;
    bool full_ = false;
    bool authorised_ = false;
};

}  // namespace coild::daemon
