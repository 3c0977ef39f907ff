#include "daemon/protocols/site/routes.h"

#include <nlohmann/json.hpp>

#include "daemon/protocols/site/assets.h"
#include "daemon/protocols/site/openapi.h"
#include "daemon/service/status.h"

namespace coild::daemon::site {
namespace {

using http::Exchange;

void answer_health(const Exchange& exchange) {
    if (exchange.service.draining()) throw shutting_down();
    exchange.response.send(http::json_type, R"({"status":"ok"})");
}

void answer_status(const Exchange& exchange) {
    constexpr std::size_t prefix = std::string_view("/status/").size();
    const std::string& path = exchange.request.path;
    exchange.response.send_json(
        status_json(exchange.service, path.substr(std::min(prefix, path.size()))));
}

void answer_metrics(const Exchange& exchange) {
    exchange.response.send("text/plain; version=0.0.4; charset=utf-8",
                           exchange.service.metrics_text());
}

void answer_openapi(const Exchange& exchange) {
    exchange.response.send(http::json_type, openapi_document());
}

void answer_page(const Exchange& exchange) {
    exchange.response.add_header(
        "Content-Security-Policy",
        "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'");
    exchange.response.send("text/html; charset=utf-8", assets::index_html);
}

void answer_style(const Exchange& exchange) {
    exchange.response.send("text/css; charset=utf-8", assets::page_css);
}

template <const std::string_view& script>
void answer_script(const Exchange& exchange) {
    exchange.response.send("text/javascript; charset=utf-8", script);
}

}  // namespace

http::Routes routes() {
    using enum http::Route::Access;
    return {
        {"GET", "/health", "health", open, answer_health},
        {"GET", "/status", "status", keyed, answer_status},
        {"GET", "/status/*", "status", keyed, answer_status},
        {"GET", "/metrics", "metrics", keyed, answer_metrics},
        {"GET", "/openapi.json", "openapi", open, answer_openapi},
        {"GET", "/", "page", open, answer_page},
        {"GET", "/page.css", "page", open, answer_style},
        {"GET", "/page.js", "page", open, answer_script<assets::page_js>},
        {"GET", "/markdown.js", "page", open, answer_script<assets::markdown_js>},
        {"GET", "/conversations.js", "page", open, answer_script<assets::conversations_js>},
        {"GET", "/gauges.js", "page", open, answer_script<assets::gauges_js>},
    };
}

}  // namespace coild::daemon::site
