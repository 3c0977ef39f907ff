#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "daemon/protocols/socket/message.h"
#include "daemon/service/service.h"

namespace coild::daemon {

/// One client's requests in flight. It answers each message through the service, in a coroutine of
/// its own, and makes sure that each gets exactly one last reply.
class Session {
public:
    /// `send` takes a reply, and `on_idle` is called when no request is left. Neither may yield.
    Session(Service& service, pipe::ClientId client, pipe::Executor executor,
            std::function<void(std::string)> send, std::function<void()> on_idle);

    void start(Message given);

    /// Ends every request in flight with this error.
    void fail_all(const RequestError& error);

    /// Tells the session whether too many replies are waiting for the client to read them.
    void set_full(bool full);

    /// Whether any request so far has passed the check of its key.
    bool authorised() const { return authorised_; }

    /// A session may be destroyed only while it is idle.
    bool idle() const { return in_flight_.empty(); }

private:
    static constexpr std::string_view protocol_name = "socket";

    void check(const Message& message, RequestHandle& handle);
    std::uint32_t count_tasks(const Message& message) const;
    void launch(const std::shared_ptr<Message>& message, pipe::SenderId sender);
    void refuse(const Message& message, const RequestHandle& handle, const RequestError& error);
    bool cancel(const Json& target);
    void answer(Message& message, RequestHandle& handle, const pipe::Yield& yield);
    void generate(const Json& id, GenerateRequest&& request, RequestHandle& handle,
                  const pipe::Yield& yield);
    void score(const Json& id, const ScoreRequest& request, RequestHandle& handle,
               const pipe::Yield& yield);
    void embed(const Json& id, const EmbedRequest& request, RequestHandle& handle,
               const pipe::Yield& yield);
    void wait_for_room(const pipe::Yield& yield);

    Service& service_;
    pipe::ClientId client_;
    pipe::Executor executor_;
    std::function<void(std::string)> send_;
    std::function<void()> on_idle_;
    /// By the JSON text of the id. Only requests without an id share a key.
    std::multimap<std::string, RequestHandle> in_flight_;
    std::uint32_t tasks_in_flight_ = 0;  ///< A request without tasks counts as one.
    pipe::Signal room_;
    bool full_ = false;
    bool authorised_ = false;
};

}  // namespace coild::daemon
