#include "daemon/protocols/openai/tokenizer.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "daemon/protocols/openai/chat.h"
#include "daemon/schema/types.h"

namespace coild::daemon::openai {

Fields tokenize_fields(TokenizeRequest& request) {
    const Fields options = fields_of(request);
    return omit(options, {"text"}) +
           Fields{model_field(request), renamed(pick(options, "text"), "prompt"),
                  unsupported("chat_template"),
                  field("add_special_tokens", request.as_prompt, types::boolean(),
                        "Add what a prompt gets, such as a start token; true by default")};
}

Fields detokenize_fields(DetokenizeRequest& request) {
    return Fields{model_field(request)} + fields_of(request);
}

void answer_tokenize(const Exchange& exchange) {
    Service& service = exchange.service;
    TokenizeRequest request;
    read_body(exchange, tokenize_fields(request));
    rename_developer(request.conversation);
    const auto model = service.model_for(request, exchange.handle, exchange.yield);
    const std::vector<Token> tokens =
        service.tokenize(std::move(request), exchange.handle, exchange.yield);
    const auto write = [&] {
        Json response;
        response["max_model_len"] = model->engine().context;
        response["count"] = tokens.size();
        response["tokens"] = tokens;
        return to_line(response);
    };
    exchange.response.send(http::json_type,
                           service.jobs().write_json(tokens.size(), write, exchange.yield));
}

void answer_detokenize(const Exchange& exchange) {
    DetokenizeRequest request;
    read_body(exchange, detokenize_fields(request));
    const std::string text = exchange.service.detokenize(request, exchange.handle, exchange.yield);
    const auto write = [&] { return to_line({{"prompt", text}}); };
    exchange.response.send(http::json_type, exchange.service.jobs().write_json(
                                                request.tokens.size(), write, exchange.yield));
}

void answer_tokenizer_info(const Exchange& exchange) {
    const ServedModel& model =
        *exchange.service.model_for(ModelRequest(), exchange.handle, exchange.yield);
    const auto text_of = [&](std::optional<Token> token) {
        return token ? Json(model.tokenizer().decode({&*token, 1})) : Json();
    };
    const model::GenerationConfig& generation = model.model().generation;
    const std::vector<Token>& ends = generation.end_tokens;
    Json info;
    info["model_max_length"] = model.engine().context;
    info["bos_token"] = text_of(generation.start_token);
    info["eos_token"] = text_of(ends.empty() ? std::nullopt : std::optional(ends.front()));
    exchange.response.send_json(info);
}

}  // namespace coild::daemon::openai
