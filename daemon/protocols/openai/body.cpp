#include "daemon/protocols/openai/body.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/schema/request_json.h"
#include "daemon/schema/types.h"

namespace coild::daemon::openai {

void read_body(const Exchange& exchange, const Fields& fields) {
    const Service& service = exchange.service;
    const std::string text = std::move(exchange.request.body);
    const auto read = [&, max_depth = service.limits().max_json_depth] {
        read_request(fields, parse_request(text, max_depth), UnknownFields::ignore);
    };
    service.jobs().run(text.size(), read, exchange.yield, &exchange.handle);
}

Field unsupported(std::string_view name, std::string_view neutral) {
    Field result{name, "Not implemented", "left out, as coild does not implement it"};
    result.assign = [neutral](const Json& value) {
        const Json values = Json::parse(neutral);
        if (std::find(values.begin(), values.end(), value) == values.end()) reject(value);
    };
    result.schema =
        neutral == "[]" ? R"({"type":"null"})" : fmt::format(R"({{"enum":{}}})", neutral);
    return result;
}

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
    for (std::size_t index = 0; index < count; ++index)
        exchange.response.add_json(index == 0 ? item(index) : ',' + item(index));
    exchange.response.add_json("]}");
    exchange.response.end();
}

}  // namespace coild::daemon::openai
