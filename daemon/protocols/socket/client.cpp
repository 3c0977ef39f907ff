#include "daemon/protocols/socket/client.h"

#include <fmt/core.h>

#include <sys/socket.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>
#include <nlohmann/json.hpp>

#include "daemon/net/socket.h"
#include "daemon/schema/wording.h"

namespace coild::daemon {

namespace {

constexpr int cancel_id = 0;

std::string cancel_line(const std::string& api_key) {
    Json request{{"op", "cancel"}, {"id", cancel_id}, {"target", Client::interruptible_id}};
    if (!api_key.empty()) request["api_key"] = api_key;
    return to_line(request) + '\n';
}

}  // namespace

struct Client::Stream {
    boost::asio::io_context io;
    Socket socket{io};
    std::string received;

    std::string read_line() {
        boost::system::error_code error;
        const std::size_t size =
            boost::asio::read_until(socket, boost::asio::dynamic_buffer(received), '\n', error);
        if (error) throw std::runtime_error("The daemon went away before it had replied.");
        std::string line = received.substr(0, size - 1);
        received.erase(0, size);
        return line;
    }
};

Client::Client(const Address& address, std::string api_key)
    : stream_(std::make_unique<Stream>()),
      api_key_(std::move(api_key)),
      cancel_line_(cancel_line(api_key_)) {
    try {
        stream_->socket = connect_to(address, stream_->io.get_executor());
    } catch (const boost::system::system_error& error) {
        throw std::runtime_error(fmt::format(
            "Cannot connect to {}: {}. Start a daemon with `coild serve`, name one with "
            "--connect, or run a model here with --model.",
            address.text(), error.code().message()));
    }
}

Client::Client(int descriptor)
    : stream_(std::make_unique<Stream>()), cancel_line_(cancel_line("")) {
    stream_->socket.assign({AF_UNIX, 0}, descriptor);
}

Client::~Client() = default;

void Client::interrupt() const {
    ::send(stream_->socket.native_handle(), cancel_line_.data(), cancel_line_.size(),
           MSG_NOSIGNAL | MSG_DONTWAIT);
}

Json Client::request(Json request, const ReplyHandler& on_reply) {
    if (!model_.empty()) request.emplace("model", model_);
    if (!api_key_.empty()) request["api_key"] = api_key_;
    std::string text;
    try {
        text = request.dump() + '\n';
    } catch (const Json::type_error&) {
        throw std::invalid_argument("The prompt or a flag is not UTF-8. Convert it with iconv.");
    }
    // If the daemon has refused the connection, the write fails but its error can still be read.
    boost::system::error_code ignored;
    boost::asio::write(stream_->socket, boost::asio::buffer(text), ignored);
    for (;;) {
        const std::string line = stream_->read_line();
        Json reply = Json::parse(line, nullptr, false);
        if (!reply.contains("done"))
            throw std::runtime_error("That is not a coild daemon: it replied " + quote(line));
        if (reply["id"] == cancel_id) continue;
        if (reply.contains("error"))
            throw RequestRefused(reply["error"].at("code"), reply["error"].at("message"));
        if (on_reply) on_reply(reply, line);
        if (reply["done"].get<bool>()) return reply;
    }
}

}  // namespace coild::daemon
