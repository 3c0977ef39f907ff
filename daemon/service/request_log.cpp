#include "daemon/service/request_log.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "daemon/log/log.h"

namespace coild::daemon {
namespace {

spdlog::level::level_enum level_of(std::string_view op, const RequestError* error) {
    if (error && (error->code == errors::internal || error->code == errors::device_fault ||
                  error->code == errors::non_finite))
        return spdlog::level::err;
    // Monitors ask these every few seconds.
    const bool is_poll = op == "status" || op == "health" || op == "metrics";
    return is_poll && !error ? spdlog::level::debug : spdlog::level::info;
}

}  // namespace

void log_request(std::string_view protocol, std::string_view op, std::string_view peer,
                 const RequestHandle& handle, const RequestError* error, bool with_text) {
    const auto level = level_of(op, error);
    if (!spdlog::should_log(level)) return;
    Json values = reserved_object();
    values["protocol"] = protocol;
    values["op"] = op;
    if (!handle.use().name.empty()) values["model"] = handle.use().name;
    values["peer"] = peer;
    values["client"] = handle.client();
    values["outcome"] = error ? error->code.name : handle.cancelled() ? "cancelled" : "ok";
    if (error && !error->field.empty()) values["field"] = error->field;
    const Usage& usage = handle.usage();
    if (usage.prompt_tokens > 0) {
        values["prompt_tokens"] = usage.prompt_tokens;
        values["cached_tokens"] = usage.cached_tokens;
        values["completion_tokens"] = usage.completion_tokens;
    }
    if (usage.first_token) values["first_token_ms"] = rounded_ms(*usage.first_token);
    values["total_ms"] = rounded_ms(handle.age());
    if (with_text && error) values["error"] = error->what();
    if (!handle.logged_prompt().empty()) values["prompt"] = handle.logged_prompt();
    log_record(level, "Request", values);
}

}  // namespace coild::daemon
