#pragma once

#include <nlohmann/json.hpp>

#include "daemon/protocols/http/exchange.h"
#include "daemon/protocols/http/reply_blocks.h"

namespace coild::daemon::responses {

/// Makes the response object of one generation, and the events that build it up in a stream.
class Writer {
public:
    Writer(const http::Exchange& exchange, Json echoed, const Summary& summary);

    const std::string& id() const { return id_; }

    /// Sends the first events. Those that it returns refer to this.
    http::BlockEvents begin_stream();

    Json finished(const http::BlockReply& reply) const;
    void end_stream(const Json& response);

private:
    Json item_json(const http::Block& block, std::string_view status) const;
    std::string id_of(const http::Block& block) const;
    void send(const std::string& type, const Json& members);
    void send_about(const http::Block& block, const std::string& type, Json members);

    const http::Exchange& exchange_;
    const Summary& summary_;
    std::string id_;
    Json begun_;
    /// The event for an error needs it after this is gone.
    std::shared_ptr<std::uint64_t> next_event_ = std::make_shared<std::uint64_t>();
};

}  // namespace coild::daemon::responses
