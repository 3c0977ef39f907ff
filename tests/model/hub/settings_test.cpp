#include <list>

#include "model/hub/settings.h"
#include "tests/catch.h"
#include "tests/model/edits.h"

namespace coild::tests {
namespace {

/// An environment with none of the hub's variables and an empty home folder.
class BareEnvironment {
public:
    BareEnvironment() {
        for (const char* name :
             {"HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "CACHE_DIRECTORY",
              "XDG_CACHE_HOME", "HF_ENDPOINT", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN",
              "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "CURL_CA_BUNDLE",
              "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CREDENTIALS_DIRECTORY"}) {
            variables_.emplace_front(name, std::nullopt);
        }
        variables_.emplace_front("HOME", home.path().string());
    }

    // The newest change is undone first.
    ~BareEnvironment() {
        while (!variables_.empty()) variables_.pop_front();
    }

    model::HubSettings with(const char* name, const std::string& value) {
        variables_.emplace_front(name, value);
        return model::HubSettings::from_environment();
    }

    const TemporaryFolder home;

private:
    std::list<ScopedVariable> variables_;
};

}  // namespace

TEST_CASE_METHOD(BareEnvironment, "The most specific variable chooses the cache") {
    CHECK(with("HF_HOME", "").cache == home.path() / ".cache/huggingface/hub");
    CHECK(with("XDG_CACHE_HOME", "/xdg").cache == "/xdg/huggingface/hub");
    CHECK(with("CACHE_DIRECTORY", "/service:/other").cache == "/service/huggingface/hub");
    CHECK(with("HF_HOME", "~/hf").cache == home.path() / "hf/hub");
    CHECK(with("HF_HUB_CACHE", "/models").cache == "/models");
}

TEST_CASE_METHOD(BareEnvironment, "The token comes from HF_TOKEN, a credential or the token file") {
    CHECK(with("HF_TOKEN", "").token.empty());
    write_file(home.path() / ".cache/huggingface/token", "from-file\r\n");
    CHECK(with("HF_TOKEN", "").token == "from-file");
    CHECK(with("CREDENTIALS_DIRECTORY", home.path().string()).token == "from-file");
    write_file(home.path() / "hf-token", "from-credential\n");
    CHECK(with("HF_TOKEN", "").token == "from-credential");
    CHECK(with("HF_TOKEN", "from-variable").token == "from-variable");
}

TEST_CASE_METHOD(BareEnvironment,
                 "The endpoint, offline mode and authority follow their variables") {
    CHECK(with("HF_ENDPOINT", "").endpoint == "https://huggingface.co");
    CHECK(with("HF_ENDPOINT", "https://mirror.example/hf/").endpoint ==
          "https://mirror.example/hf");
    CHECK_FALSE(with("HF_HUB_OFFLINE", "0").offline);
    CHECK(with("HF_HUB_OFFLINE", "1").offline);
    CHECK(with("HF_HUB_OFFLINE", "True").offline);
    CHECK(with("SSL_CERT_FILE", "/a.pem").ca_file == "/a.pem");
    CHECK(with("CURL_CA_BUNDLE", "/b.pem").ca_file == "/b.pem");
}

}  // namespace coild::tests
