#include "daemon/protocols/openai/body.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace coild::daemon::openai {

void add_provenance(Json& response, const Summary& summary) {
    response["model"] = summary.model_name;
    response["weights_version"] = summary.weights_version;
    response["system_fingerprint"] = summary.fingerprint;
}

void send_with_list(const Exchange& exchange, const Json& response, std::string_view list_name,
                    std::size_t count, const std::function<std::string(std::size_t)>& item) {
    std::string members = to_line(response);
    members.pop_back();  // The closing brace comes after the list.
    exchange.response.add_json(fmt::format(R"({},"{}":[)", members, list_name));
    for (std::size_t index = 0; index < count; ++index) {
        yield_periodically(index, exchange.yield);
        exchange.response.add_json(index == 0 ? item(index) : ',' + item(index));
    }
    exchange.response.add_json("]}");
    exchange.response.end();
}

}  // namespace coild::daemon::openai
