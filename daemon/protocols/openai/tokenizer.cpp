#include "daemon/protocols/openai/tokenizer.h"

#include <optional>

#include "daemon/schema/json_writer.h"
#include "daemon/schema/types.h"

namespace coild::daemon::http {

Fields tokenize_fields(TokenizeBody& body) {
    return {model_field(body), renamed(pick(fields_of(body.request), "text"), "prompt"),
            field("add_special_tokens", body.add_special_tokens, types::boolean(),
                  "Add what a prompt gets, such as a start token; true by default")};
}

Fields detokenize_fields(DetokenizeBody& body) {
    return Fields{model_field(body)} + fields_of(body.request);
}

void answer_tokenize(const Exchange& exchange) {
    Service& service = exchange.service;
    TokenizeBody body;
    read_body(exchange, tokenize_fields(body), body);
    const std::string& text = body.request.text;
    const model::Tokenizer& tokenizer = service.model().tokenizer;
    JsonWriter json;
    json.open('{').member("max_model_len", service.engine().context);
    const auto write = [&] {
        const std::vector<Token> tokens =
            body.add_special_tokens ? tokenizer.encode_prompt(text) : tokenizer.encode(text);
        json.member("count", tokens.size()).key("tokens").open('[');
        for (const Token token : tokens) json.value(token);
    };
    service.worker().run(text.size(), write, exchange.yield, &exchange.call);
    exchange.response.send(json_type, json.close(']').close('}').take());
}

void answer_detokenize(const Exchange& exchange) {
    DetokenizeBody body;
    read_body(exchange, detokenize_fields(body), body);
    const std::string text =
        exchange.service.detokenize(body.request.tokens, exchange.call, exchange.yield);
    exchange.response.send(json_type,
                           JsonWriter().open('{').member("prompt", text).close('}').take());
}

void answer_tokenizer_info(const Exchange& exchange) {
    const model::Model& model = exchange.service.model();
    const std::vector<Token>& ends = model.generation.end_tokens;
    JsonWriter json;
    const auto add_token = [&](std::string_view name, std::optional<Token> token) {
        json.key(name);
        token ? json.value(model.tokenizer.decode({&*token, 1})) : json.null();
    };
    json.open('{').member("model_max_length", exchange.service.engine().context);
    add_token("bos_token", model.generation.start_token);
    add_token("eos_token", ends.empty() ? std::nullopt : std::optional(ends.front()));
    exchange.response.send(json_type, json.close('}').take());
}

}  // namespace coild::daemon::http
