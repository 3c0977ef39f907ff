#include "daemon/protocols/ollama/models.h"

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "model/chat/infill.h"

namespace coild::daemon::ollama {
namespace {

/// Clients expect every member, so what is not known before a model is loaded is empty.
Json details_json(const NamedModel& named) {
    const ModelEntry& entry = *named.entry;
    const std::string family = entry.loaded ? entry.loaded->model().architecture : "";
    return {
        {"parent_model", named.adapter != 0 ? entry.name : ""},
        {"format", entry.loaded && entry.loaded->model().origin.ends_with(".gguf") ? "gguf" : ""},
        {"family", family},
        {"families", family.empty() ? Json::array() : Json::array({family})},
        {"parameter_size", ""},
        {"quantization_level", entry.loaded ? entry.loaded->engine().options.weights : ""}};
}

Json model_json(const NamedModel& named) {
    constexpr std::size_t digest_digits = 64;
    const ModelEntry& entry = *named.entry;
    std::string digest =
        entry.loaded ? entry.loaded->pipeline().version(named.adapter).weights_version : "";
    digest.resize(digest_digits, '0');
    return {{"name", named.name},
            {"model", named.name},
            {"modified_at", time_text(entry.known_since)},
            {"size", entry.loaded ? entry.loaded->engine().weight_bytes : 0},
            {"digest", digest},
            {"details", details_json(named)}};
}

Json capabilities_json(const ServedModel& model) {
    using Result = model::Graph::Result;
    const Result result = model.model().graph.result;
    if (result == Result::score) return Json::array();
    if (result == Result::states) return Json::array({"embedding"});
    Json list = Json::array({"completion"});
    if (model.chat().available()) list.push_back("tools");
    if (model.chat().available() && model.chat().format().thought_syntax())
        list.push_back("thinking");
    if (model::find_infill(model.tokenizer())) list.push_back("insert");
    return list;
}

}  // namespace

Fields show_fields(ModelRequest& request) {
    return {renamed(model_field(request), "name"), model_field(request)};
}

void answer_tags(const Exchange& exchange) {
    ModelCatalog& catalog = exchange.service.models().catalog();
    catalog.refresh();
    Json::array_t models;
    for (const NamedModel& named : catalog.all()) models.push_back(model_json(named));
    exchange.response.send_json({{"models", models}});
}

void answer_ps(const Exchange& exchange) {
    Json::array_t models;
    for (const NamedModel& named : exchange.service.models().catalog().all()) {
        if (!named.entry->loaded) continue;
        Json& json = models.emplace_back(model_json(named));
        json["size"] = named.entry->bytes();
        json["context_length"] = named.entry->loaded->engine().context;
    }
    exchange.response.send_json({{"models", models}});
}

void answer_show(const Exchange& exchange) {
    ModelRequest request;
    http::read_body(exchange, show_fields(request));
    resolve_name(request, exchange);
    const auto model = exchange.service.model_for(request, exchange.handle, exchange.yield);
    const NamedModel named = exchange.service.models().catalog().find(request.model);
    const std::string& family = model->model().architecture;
    const Json info{{"general.architecture", family},
                    {"general.basename", named.name},
                    {family + ".context_length", model->engine().context},
                    {family + ".embedding_length", model->model().graph.width()}};
    exchange.response.send_json(
        {{"modified_at", time_text(named.entry->known_since)},
         {"template",
          model->chat().available() ? model->chat().format().chat_template().source() : ""},
         {"details", details_json(named)},
         {"model_info", info},
         {"capabilities", capabilities_json(*model)}});
}

}  // namespace coild::daemon::ollama
