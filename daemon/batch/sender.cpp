#include "daemon/batch/sender.h"

#include <curl/curl.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <memory>

#include "model/io/error.h"

namespace coild::daemon::batch {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds busy_delay{500};

struct Transfer {
    const Line* line;
    Request request;
    Response response;
    std::optional<Clock::time_point> start_at = Clock::now();  ///< Absent while it runs.
    std::unique_ptr<CURL, void (*)(CURL*)> curl{curl_easy_init(), curl_easy_cleanup};
};

std::size_t append_body(char* data, std::size_t /*one*/, std::size_t size, void* text) {
    static_cast<std::string*>(text)->append(data, size);
    return size;
}

void set_options(Transfer& transfer, const Destination& to, const curl_slist* headers) {
    CURL* curl = transfer.curl.get();
    curl_easy_setopt(curl, CURLOPT_URL, (to.url + transfer.request.url).c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, transfer.request.body.c_str());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer.response.body);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    if (!to.api_key.empty()) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, to.api_key.c_str());
    }
    if (!to.unix_socket.empty())
        curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, to.unix_socket.c_str());
}

/// Returns false if the server was too busy.
bool take_response(Transfer& transfer, CURLcode result) {
    Response& response = transfer.response;
    curl_easy_getinfo(transfer.curl.get(), CURLINFO_RESPONSE_CODE, &response.status);
    const Json body = response.status == 200 ? Json() : Json::parse(response.body, nullptr, false);
    const Json& error = member_of(body, "error");
    // Results are deterministic, so a request that gave a NaN would give it again. Any other 5xx is
    // the server's fault, and the line is left for a later run.
    const bool is_server_fault =
        response.status == 401 || response.status == 403 ||
        (response.status >= 500 && member_of(error, "code") != "non_finite");
    if (result == CURLE_OK && !is_server_fault) return response.status != 429;
    const Json& message = member_of(error, "message");
    model::fail("Line {} failed: {} Run the same command again to go on.", transfer.line->number,
                result != CURLE_OK    ? fmt::format("{}.", curl_easy_strerror(result))
                : message.is_string() ? message.get<std::string>()
                                      : fmt::format("status {}.", response.status));
}

}  // namespace

void send_all(const Input& input, std::span<const Line* const> lines, const Destination& to,
              std::size_t parallel, const std::function<void(const Line&, const Response&)>& done) {
    const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
        curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
    const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi(curl_multi_init(),
                                                              curl_multi_cleanup);
    std::list<Transfer> transfers;
    while (!lines.empty() || !transfers.empty()) {
        for (; !lines.empty() && transfers.size() < parallel; lines = lines.subspan(1)) {
            transfers.push_back({lines.front(), input.request(*lines.front())});
            set_options(transfers.back(), to, headers.get());
        }
        for (Transfer& transfer : transfers) {
            if (!transfer.start_at || Clock::now() < *transfer.start_at) continue;
            transfer.start_at.reset();
            transfer.response = {};
            curl_multi_add_handle(multi.get(), transfer.curl.get());
        }
        int count = 0;
        curl_multi_poll(multi.get(), nullptr, 0, static_cast<int>(busy_delay.count()), nullptr);
        curl_multi_perform(multi.get(), &count);
        while (const CURLMsg* message = curl_multi_info_read(multi.get(), &count)) {
            const auto transfer =
                std::ranges::find(transfers, message->easy_handle,
                                  [](const Transfer& one) { return one.curl.get(); });
            const CURLcode result = message->data.result;
            curl_multi_remove_handle(multi.get(), transfer->curl.get());
            if (take_response(*transfer, result)) {
                done(*transfer->line, transfer->response);
                transfers.erase(transfer);
            } else {
                transfer->start_at = Clock::now() + busy_delay;
            }
        }
    }
}

}  // namespace coild::daemon::batch
