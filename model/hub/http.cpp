#include "model/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <cctype>
#include <exception>

#include "model/io/error.h"

namespace coild::model {
namespace {

constexpr std::size_t max_skipped_bytes = 1 << 20;

std::string take_curl_string(char* text) {
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return text == nullptr ? "" : text;
}

/// Returns the scheme, host and port of an HTTP or HTTPS URL, and an empty string for any other.
std::string origin_of(const std::string& url) {
    const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
    if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
    const auto part = [&](CURLUPart which) {
        char* text = nullptr;
        curl_url_get(parsed.get(), which, &text, CURLU_NO_DEFAULT_PORT);
        return take_curl_string(text);
    };
    const std::string scheme = part(CURLUPART_SCHEME);
    const std::string port = part(CURLUPART_PORT);
    if (scheme != "http" && scheme != "https") return "";
    return scheme + "://" + part(CURLUPART_HOST) + (port.empty() ? "" : ":" + port);
}

/// The state that libcurl's callbacks share. An exception must not unwind through libcurl, so it
/// is stored here and thrown again afterwards.
struct Transfer {
    CURL* curl;
    const HttpRequest& request;
    std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
    std::exception_ptr thrown;
    std::size_t skipped_bytes = 0;

    long status() const {
        long code = 0;
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
        return code;
    }

    template <typename Work>
    bool attempt(const Work& work) {
        try {
            if (!thrown) work();
        } catch (...) {
            thrown = std::current_exception();
        }
        return !thrown;
    }

    static std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* self) {
        auto& transfer = *static_cast<Transfer*>(self);
        const long status = transfer.status();
        if (status != 200 && status != 206) {
            // libcurl works out where a redirect leads only if its body is read to the end.
            transfer.skipped_bytes += size;
            return transfer.skipped_bytes > max_skipped_bytes ? 0 : size;
        }
        return transfer.attempt([&] { transfer.request.receive(status, {data, size}); }) ? size : 0;
    }

    static int on_tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
        auto& transfer = *static_cast<Transfer*>(self);
        const bool slow =
            std::chrono::steady_clock::now() - transfer.started > std::chrono::seconds(1);
        return slow && transfer.request.waiting && !transfer.attempt(transfer.request.waiting) ? 1
                                                                                               : 0;
    }
};

[[noreturn]] void fail_transfer(CURLcode code, const std::string& origin, std::string_view detail) {
    const std::string problem =
        fmt::format("The connection to {} failed: {}.", printable(origin),
                    printable(detail.empty() ? curl_easy_strerror(code) : detail));
    switch (code) {
        case CURLE_PARTIAL_FILE:
        case CURLE_RECV_ERROR:
        case CURLE_SEND_ERROR:
        case CURLE_GOT_NOTHING:
        case CURLE_HTTP2:
        case CURLE_HTTP2_STREAM:
        case CURLE_OPERATION_TIMEDOUT:
            throw TransientError(problem);
        case CURLE_PEER_FAILED_VERIFICATION:
        case CURLE_SSL_CACERT_BADFILE:
            fail("{} To trust another authority, set CURL_CA_BUNDLE to its certificate.", problem);
        default:
            fail("{} Check the network, HF_ENDPOINT and https_proxy, or give a model's folder.",
                 problem);
    }
}

}  // namespace

std::string url_segment(std::string_view text) {
    return take_curl_string(curl_easy_escape(nullptr, std::string(text).c_str(), 0));
}

Http::Http(const HubSettings& settings)
    : settings_(settings),
      hub_(origin_of(settings.endpoint)),
      curl_(curl_easy_init(), curl_easy_cleanup) {
    if (!curl_) fail("libcurl could not be started.");
    if (hub_.empty()) {
        fail("HF_ENDPOINT is \"{}\"; it must be an http or https URL.",
             printable(settings.endpoint));
    }
    for (const char c : settings.token) {
        if (std::isgraph(static_cast<unsigned char>(c)) == 0) {
            fail("The Hugging Face token has a character that no token has. Check HF_TOKEN.");
        }
    }
}

HttpResponse Http::send(const HttpRequest& request) {
    const std::string origin = origin_of(request.url);
    if (origin.empty() || (hub_.starts_with("https:") && !origin.starts_with("https:"))) {
        fail("{} redirects to an address that is not HTTPS, which coild does not follow.", hub_);
    }
    CURL* curl = curl_.get();
    Transfer transfer{curl, request};
    std::array<char, CURL_ERROR_SIZE> detail{};
    const std::string range = fmt::format("{}-", request.first_byte);

    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
    curl_easy_setopt(curl, CURLOPT_NOBODY, request.receive ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "coild");
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, long{settings_.connect_timeout.count()});
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, long{settings_.stall_timeout.count()});
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Transfer::on_tick);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (request.first_byte > 0) curl_easy_setopt(curl, CURLOPT_RANGE, range.c_str());
    if (!settings_.ca_file.empty())
        curl_easy_setopt(curl, CURLOPT_CAINFO, settings_.ca_file.c_str());
    if (!settings_.ca_folder.empty()) {
        curl_easy_setopt(curl, CURLOPT_CAPATH, settings_.ca_folder.c_str());
    }
    if (origin == hub_ && !settings_.token.empty()) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings_.token.c_str());
    }

    const CURLcode code = curl_easy_perform(curl);
    // The handle outlives `detail` and `transfer`, and could use them when it closes a connection.
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
    if (transfer.thrown) std::rethrow_exception(transfer.thrown);
    if (code != CURLE_OK && transfer.skipped_bytes <= max_skipped_bytes) {
        fail_transfer(code, origin, detail.data());
    }
    const char* redirect = nullptr;
    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    return {transfer.status(), redirect == nullptr ? "" : redirect,
            std::chrono::seconds(retry_after_s)};
}

std::string Http::header(const char* name) const {
    curl_header* found = nullptr;
    const CURLHcode code = curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, -1, &found);
    return code == CURLHE_OK ? found->value : "";
}

}  // namespace coild::model
