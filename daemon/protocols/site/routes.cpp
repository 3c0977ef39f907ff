#include "daemon/protocols/site/routes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "daemon/protocols/http/origin.h"
#include "daemon/protocols/openai/chat.h"
#include "daemon/protocols/openai/completions.h"
#include "daemon/protocols/openai/embeddings.h"
#include "daemon/protocols/openai/options.h"
#include "daemon/protocols/openai/tokenizer.h"
#include "daemon/protocols/site/assets.h"
#include "daemon/protocols/site/openapi.h"
#include "daemon/schema/json_writer.h"
#include "daemon/schema/wording.h"
#include "daemon/service/status.h"

namespace coild::daemon::http {
namespace {

constexpr std::string_view models_path = "/v1/models/";

/// `root` and `max_model_len` are vLLM's additions, which load generators read.
std::string model_json(const Service& service) {
    using namespace std::chrono;
    const auto started = floor<seconds>(system_clock::now() - service.uptime());
    JsonWriter json;
    json.open('{').member("id", service.name()).member("object", "model");
    json.member("created", started.time_since_epoch().count()).member("owned_by", "coild");
    json.member("root", service.name()).member("max_model_len", service.engine().context);
    return json.close('}').take();
}

void answer_models(const Exchange& exchange) {
    const std::string model = model_json(exchange.service);
    exchange.response.send(json_type, fmt::format(R"({{"object":"list","data":[{}]}})", model));
}

void answer_model(const Exchange& exchange) {
    check_model(exchange.service, exchange.request.path.substr(models_path.size()));
    exchange.response.send(json_type, model_json(exchange.service));
}

void answer_health(const Exchange& exchange) {
    if (exchange.service.draining()) throw shutting_down();
    exchange.response.send(json_type, R"({"status":"ok"})");
}

void answer_status(const Exchange& exchange) {
    JsonWriter json;
    write_status(json.open('{'), exchange.service);
    exchange.response.send(json_type, json.close('}').take());
}

void answer_metrics(const Exchange& exchange) {
    exchange.response.send("text/plain; version=0.0.4; charset=utf-8",
                           exchange.service.metrics_text());
}

void answer_openapi(const Exchange& exchange) {
    exchange.response.send(json_type, openapi_document());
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

void answer_script(const Exchange& exchange) {
    exchange.response.send("text/javascript; charset=utf-8", assets::page_js);
}

constexpr auto keyless = Route::Access::open;
constexpr auto keyed = Route::Access::keyed;

constexpr auto routes = std::to_array<Route>({
    {"POST", "/v1/completions", "completions", keyed, answer_completions},
    {"POST", "/v1/chat/completions", "chat", keyed, answer_chat},
    {"POST", "/v1/embeddings", "embeddings", keyed, answer_embeddings},
    {"GET", "/v1/models", "models", keyed, answer_models},
    {"GET", "/v1/models/*", "models", keyed, answer_model},
    {"POST", "/tokenize", "tokenize", keyed, answer_tokenize},
    {"POST", "/detokenize", "detokenize", keyed, answer_detokenize},
    {"GET", "/tokenizer_info", "tokenizer_info", keyed, answer_tokenizer_info},
    {"GET", "/health", "health", keyless, answer_health},
    {"GET", "/status", "status", keyed, answer_status},
    {"GET", "/metrics", "metrics", keyed, answer_metrics},
    {"GET", "/openapi.json", "openapi", keyless, answer_openapi},
    {"GET", "/", "page", keyless, answer_page},
    {"GET", "/page.css", "page", keyless, answer_style},
    {"GET", "/page.js", "page", keyless, answer_script},
});

constexpr Route preflight{"OPTIONS", "*", "preflight", keyless, answer_preflight};

bool has_path(const Route& route, std::string_view path) {
    if (!route.path.ends_with('*')) return path == route.path;
    return path.starts_with(route.path.substr(0, route.path.size() - 1));
}

}  // namespace

const Route& find_route(const Exchange& exchange) {
    check_origin(exchange);
    const Request& request = exchange.request;
    const auto* route = std::ranges::find_if(
        routes, [&](const Route& each) { return has_path(each, request.path); });
    if (route == routes.end()) {
        throw RequestError(errors::not_found,
                           fmt::format("There is no route {}. /openapi.json lists the routes.",
                                       quote(request.path)));
    }
    const bool is_get = route->method == "GET";
    if (request.method == route->method || (is_get && request.method == "HEAD")) return *route;
    exchange.response.add_header("Allow", is_get ? "GET, HEAD, OPTIONS" : "POST, OPTIONS");
    if (request.method == preflight.method) return preflight;
    throw RequestError(errors::method_not_allowed,
                       fmt::format("{} takes {}, not {}.", quote(request.path), route->method,
                                   quote(request.method)));
}

void admit(const Route& route, const Exchange& exchange) {
    if (route.access == keyless) return;
    constexpr std::string_view scheme = "bearer ";
    std::string_view key = exchange.request.header("authorization");
    key = lower_case(key).starts_with(scheme) ? key.substr(scheme.size()) : "";
    key.remove_prefix(std::min(key.find_first_not_of(' '), key.size()));
    exchange.service.authorise(key);
}

}  // namespace coild::daemon::http
