#include "daemon/protocols/openai/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/schema/json_reader.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"

namespace coild::daemon::http {
namespace {

std::vector<Phrase> read_phrases(const Json& value) {
    ScoreRequest request;
    const Field phrase = pick(fields_of(request), "prompt");
    std::vector<Phrase> phrases;
    const auto read = [&](const Json& item) {
        phrase.assign(item);
        phrases.push_back(std::move(request.prompt));
    };
    if (value.is_array() && value.empty()) reject(value);
    if (value.is_array() && !value.front().is_number()) {
        for (const Json& item : value) read(item);
    } else {
        read(value);
    }
    return phrases;
}

}  // namespace

void read_body(const Exchange& exchange, const Fields& fields, const Body& body) {
    Service& service = exchange.service;
    const std::string text = std::move(exchange.request.body);
    const auto read = [&, max_depth = service.limits().max_json_depth] {
        read_request(fields, parse_request(text, max_depth), Strangers::ignore);
    };
    service.worker().run(text.size(), read, exchange.yield, &exchange.call);
    if (!body.model.empty()) check_model(service, body.model);
}

void check_model(const Service& service, std::string_view name) {
    if (name == service.name()) return;
    throw RequestError(errors::not_found,
                       fmt::format("There is no model {} here; this daemon serves {}.", quote(name),
                                   quote(service.name())),
                       "model");
}

Field model_field(Body& body) {
    return field("model", body.model, types::text(), "The served name; it may be left out");
}

Field pick(const Fields& fields, std::string_view name) {
    const auto found = std::ranges::find(fields, name, &Field::name);
    if (found == fields.end()) throw std::logic_error(fmt::format("There is no field {}.", name));
    return *found;
}

Field renamed(Field field, std::string_view name) {
    field.name = name;
    return field;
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

Type<std::vector<Phrase>> phrase_batch() {
    constexpr std::string_view tokens =
        R"({"type":"array","items":{"type":"integer"},"minItems":1})";
    return {
        "a string, a list of token ids, or a list of either", Notation::json, read_phrases,
        fmt::format(R"({{"anyOf":[{{"type":"string"}},{},{{"type":"array","minItems":1,)"
                    R"("items":{{"type":["string","array"],"items":{{"type":"integer"}}}}}}]}})",
                    tokens)};
}

}  // namespace coild::daemon::http
