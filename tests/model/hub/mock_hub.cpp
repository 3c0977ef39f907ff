#include "tests/model/hub/mock_hub.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <openssl/evp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <sstream>
#include <system_error>
#include <utility>

#include "tests/fixtures/temporary_folder.h"

namespace coild::tests {

MockServer::MockServer(std::function<MockReply(const MockRequest&)> answer)
    : answer_(std::move(answer)), listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(listener_, generic, length) != 0 || ::listen(listener_, 16) != 0 ||
        ::getsockname(listener_, generic, &length) != 0) {
        throw std::system_error(errno, std::generic_category(), "The mock server cannot listen");
    }
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this] {
        for (int connection = 0; (connection = ::accept(listener_, nullptr, nullptr)) >= 0;) {
            serve(connection);
            ::close(connection);
        }
    });
}

MockServer::~MockServer() {
    ::shutdown(listener_, SHUT_RDWR);  // This makes accept() fail.
    thread_.join();
    ::close(listener_);
}

std::vector<MockRequest> MockServer::take_requests() {
    const std::lock_guard lock(mutex_);
    return std::exchange(requests_, {});
}

void MockServer::serve(int connection) {
    std::string headers;
    for (std::array<char, 1024> buffer{}; !headers.ends_with("\r\n\r\n");) {
        const ssize_t got = ::recv(connection, buffer.data(), buffer.size(), 0);
        if (got <= 0) return;
        headers.append(buffer.data(), got);
    }
    MockRequest request;
    std::istringstream lines(headers);
    lines >> request.method >> request.target;
    for (std::string line; std::getline(lines, line, '\r').ignore();) {
        const std::size_t colon = line.find(": ");
        if (colon != std::string::npos)
            request.headers[line.substr(0, colon)] = line.substr(colon + 2);
    }
    {
        const std::lock_guard lock(mutex_);
        requests_.push_back(request);
    }

    MockReply reply = answer_(request);
    reply.headers.emplace("Content-Length", std::to_string(reply.body.size()));
    std::string bytes = fmt::format("HTTP/1.1 {} Mock\r\nConnection: close\r\n", reply.status);
    for (const auto& [name, value] : reply.headers) bytes += fmt::format("{}: {}\r\n", name, value);
    bytes += "\r\n";
    if (request.method == "GET") bytes += reply.body.substr(0, reply.cut_after);
    ::send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

MockHub::MockHub(std::filesystem::path folder)
    : folder_(std::move(folder)),
      storage([this](const MockRequest& request) { return answer(request); }),
      hub([this](const MockRequest& request) { return answer(request); }) {}

void MockHub::intercept(std::function<void(const MockRequest&, MockReply&)> change) {
    const std::lock_guard lock(mutex_);
    change_ = std::move(change);
}

std::string MockHub::hash_of(const std::string& name) const {
    const bool large = name.ends_with(".safetensors");
    std::string bytes = read_file(folder_ / name);
    if (!large) bytes.insert(0, "blob " + std::to_string(bytes.size()) + '\0');
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned length = 0;
    EVP_Digest(bytes.data(), bytes.size(), digest.data(), &length,
               large ? EVP_sha256() : EVP_sha1(), nullptr);
    std::string hash;
    for (unsigned at = 0; at < length; ++at) hash += fmt::format("{:02x}", digest[at]);
    return hash;
}

MockReply MockHub::content(const MockRequest& request, const std::string& name) const {
    MockReply reply{.body = read_file(folder_ / name)};
    if (const auto range = request.headers.find("Range"); range != request.headers.end()) {
        const std::size_t first = std::stoul(range->second.substr(sizeof "bytes=" - 1));
        reply.status = 206;
        reply.headers["Content-Range"] =
            fmt::format("bytes {}-{}/{}", first, reply.body.size() - 1, reply.body.size());
        reply.body.erase(0, first);
    }
    return reply;
}

MockReply MockHub::answer(const MockRequest& request) {
    const std::string name = request.target.substr(request.target.rfind('/') + 1);
    const auto asks_for = [&](const char* revision) {
        return request.target.ends_with(fmt::format("/owner/tiny/resolve/{}/{}", revision, name));
    };
    MockReply reply{.status = 404, .body = "Not found"};
    if (request.target.ends_with("/content/" + name)) {
        reply = content(request, name);
    } else if ((asks_for("main") || asks_for("refs%2Fpr%2F1") || asks_for(commit)) &&
               exists(folder_ / name)) {
        reply = {.status = 307,
                 .headers = {{"X-Repo-Commit", commit},
                             {"X-Linked-ETag", '"' + hash_of(name) + '"'},
                             {"Location", "/content/" + name}},
                 .body = "Redirecting"};
        if (name.ends_with(".safetensors")) {
            reply.status = 302;
            reply.headers["X-Linked-Size"] = std::to_string(file_size(folder_ / name));
            reply.headers["Location"].insert(0, storage.url());
        }
    }
    const std::lock_guard lock(mutex_);
    if (change_) change_(request, reply);
    return reply;
}

}  // namespace coild::tests
