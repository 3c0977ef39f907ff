#include "daemon/service/request_log.h"

#include <spdlog/spdlog.h>

#include "daemon/log/log.h"
#include "daemon/service/result.h"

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
                 const Call& call, const RequestError* error, bool with_text) {
    const auto level = level_of(op, error);
    if (!spdlog::should_log(level)) return;
    LogRecord record("Request");
    record.add("protocol", protocol).add("op", op).add("peer", peer).add("client", call.client());
    record.add("outcome", error ? error->code.name : call.cancelled() ? "cancelled" : "ok");
    if (error && !error->field.empty()) record.add("field", error->field);
    const Usage& usage = call.usage();
    if (usage.prompt_tokens > 0) {
        record.add("prompt_tokens", usage.prompt_tokens).add("cached_tokens", usage.cached_tokens);
        record.add("completion_tokens", usage.completion_tokens);
    }
    if (usage.first_token) record.add("first_token_ms", to_microsecond(*usage.first_token));
    record.add("total_ms", to_microsecond(call.age()));
    if (with_text && error) record.add("error", error->what());
    if (!usage.prompt.empty()) record.add("prompt", usage.prompt);
    record.write(level);
}

}  // namespace coild::daemon
