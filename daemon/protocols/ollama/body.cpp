#include "daemon/protocols/ollama/body.h"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

namespace coild::daemon::ollama {

std::string resolve_name(ModelRequest& request, const Exchange& exchange) {
    constexpr std::string_view tag = ":latest";
    ModelCatalog& catalog = exchange.service.models().catalog();
    std::string given = request.model;
    try {
        const std::string name = catalog.find(given).name;
        return given.empty() ? name : given;
    } catch (const RequestError&) {
        if (!given.ends_with(tag)) throw;
    }
    request.model.resize(given.size() - tag.size());
    return given;
}

std::string error_json(const RequestError& error) {
    return to_line({{"error", error.what()}});
}

std::string time_text(std::chrono::system_clock::time_point time) {
    return fmt::format("{:%FT%T}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

}  // namespace coild::daemon::ollama
