#include "model/hub/settings.h"

#include <pwd.h>
#include <unistd.h>

#include <cctype>
#include <cstdlib>

#include "model/io/error.h"
#include "model/io/file.h"

namespace coild::model {
namespace {

/// Returns the value of the first of these variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        const char* value = std::getenv(name);
        if (value != nullptr && *value != '\0') return value;
    }
    return "";
}

std::string home_folder() {
    if (std::string home = variable({"HOME"}); !home.empty()) return home;
    const passwd* user = ::getpwuid(::geteuid());
    if (user == nullptr) fail("There is no home folder for the model cache. Set HF_HOME.");
    return user->pw_dir;
}

// No shell has expanded the tilde in a value that comes from a unit file or a container's settings.
std::filesystem::path path_variable(std::initializer_list<const char*> names) {
    const std::string value = variable(names);
    return value == "~" || value.starts_with("~/") ? home_folder() + value.substr(1) : value;
}

std::filesystem::path hugging_face_home() {
    if (auto home = path_variable({"HF_HOME"}); !home.empty()) return home;
    const std::string service_caches = variable({"CACHE_DIRECTORY"});
    std::filesystem::path cache = service_caches.substr(0, service_caches.find(':'));
    if (cache.empty()) cache = path_variable({"XDG_CACHE_HOME"});
    if (cache.empty()) cache = home_folder() + "/.cache";
    return cache / "huggingface";
}

std::filesystem::path token_file() {
    if (auto named = path_variable({"HF_TOKEN_PATH"}); !named.empty()) return named;
    if (const std::string credentials = variable({"CREDENTIALS_DIRECTORY"}); !credentials.empty()) {
        const std::string credential = credentials + "/hf-token";
        if (::access(credential.c_str(), R_OK) == 0) return credential;
    }
    return hugging_face_home() / "token";
}

std::string read_hub_token() {
    std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
    if (token.empty()) {
        const std::filesystem::path path = token_file();
        // In a cache that users share, the token file may belong to someone else.
        if (::access(path.c_str(), R_OK) == 0) token = read_text_file(path, 64 << 10);
    }
    return std::string(trimmed(token));
}

}  // namespace

HubSettings HubSettings::from_environment() {
    HubSettings settings{
        .cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}),
        .token = read_hub_token(),
        .ca_file = variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}),
        .ca_folder = variable({"SSL_CERT_DIR"})};
    if (settings.cache.empty()) settings.cache = hugging_face_home() / "hub";

    if (const std::string endpoint = variable({"HF_ENDPOINT"}); !endpoint.empty()) {
        settings.endpoint = endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
    }
    std::string offline = variable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"});
    for (char& c : offline) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    settings.offline = offline == "1" || offline == "on" || offline == "yes" || offline == "true";
    return settings;
}

}  // namespace coild::model
