#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace coild::tests {

struct MockRequest {
    std::string method;
    std::string target;
    std::map<std::string, std::string> headers;
};

struct MockReply {
    int status = 200;
    std::map<std::string, std::string> headers;
    std::string body;
    std::size_t cut_after = std::string::npos;  ///< The connection closes after this much body.
};

/// An HTTP server on a free loopback port that answers one request at a time.
class MockServer {
public:
    explicit MockServer(std::function<MockReply(const MockRequest&)> answer);
    MockServer(const MockServer&) = delete;
    MockServer& operator=(const MockServer&) = delete;
    ~MockServer();

    const std::string& url() const { return url_; }

    /// The requests since the last call.
    std::vector<MockRequest> take_requests();

private:
    void serve(int connection);

    std::function<MockReply(const MockRequest&)> answer_;
    int listener_;
    std::string url_;
    std::mutex mutex_;
    std::vector<MockRequest> requests_;
    std::thread thread_;
};

/// Serves a folder as the model "owner/tiny". Like the real hub, it answers for a small file with a
/// redirect within itself, and for weights with a redirect to another server.
class MockHub {
public:
    static constexpr const char* commit = "0123456789abcdef0123456789abcdef01234567";

    explicit MockHub(std::filesystem::path folder);

    /// Lets a test change each reply of either server before it is sent.
    void intercept(std::function<void(const MockRequest&, MockReply&)> change);

    /// The name of a file's blob.
    std::string hash_of(const std::string& name) const;

private:
    MockReply answer(const MockRequest& request);
    MockReply content(const MockRequest& request, const std::string& name) const;

    std::filesystem::path folder_;
    std::mutex mutex_;
    std::function<void(const MockRequest&, MockReply&)> change_;

public:
    MockServer storage;
    MockServer hub;
};

}  // namespace coild::tests
