// The targets that read requests, as far as the tasks that the pipeline would be given.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/protocols/anthropic/request.h"
#include "daemon/protocols/ollama/embed.h"
#include "daemon/protocols/ollama/generate.h"
#include "daemon/protocols/ollama/models.h"
#include "daemon/protocols/openai/chat.h"
#include "daemon/protocols/openai/completions.h"
#include "daemon/protocols/openai/embeddings.h"
#include "daemon/protocols/openai/tokenizer.h"
#include "daemon/protocols/responses/request.h"
#include "daemon/protocols/socket/line_splitter.h"
#include "daemon/protocols/socket/message.h"
#include "daemon/schema/request_json.h"
#include "daemon/service/reply_plan.h"
#include "tests/fuzz/targets.h"

namespace coild::tests {
namespace {

using namespace daemon;

constexpr std::uint32_t fuzz_context = 512, fuzz_json_depth = 64;

/// A request's model picks the template, since each needs the history in another form.
const Chat& chat_for(const ModelRequest& request) {
    static const std::string folder = COILD_SOURCE_DIR "/tests/harness/templates/";
    static const Chat bare(fuzz_model(), folder + "bare.jinja"),
        channels(fuzz_model(), folder + "channels.jinja"),
        thinking(fuzz_model(), folder + "thinking.jinja"),
        tagged(fuzz_model(), folder + "tagged.jinja");
    if (request.model == "bare") return bare;
    if (request.model == "channels") return channels;
    return request.model == "thinking" ? thinking : tagged;
}

void check_task(const pipe::Task& task) {
    const auto are_tokens = [](const std::vector<Token>& tokens) {
        return std::ranges::all_of(
            tokens, [](std::size_t token) { return token < fuzz_model().tokenizer.size(); });
    };
    expect(!task.prompt.empty() && task.prompt.size() + task.max_tokens <= fuzz_context,
           "a task fits the context");
    expect(are_tokens(task.prompt) && are_tokens(task.labels) &&
               std::ranges::all_of(task.stops, are_tokens) &&
               std::ranges::all_of(task.sampling.bad_words, are_tokens),
           "a task has only the model's tokens");
    expect(task.labels.size() <= kernels::max_labels &&
               task.top_logprobs <= kernels::max_top_logprobs &&
               task.sampling.logit_bias.size() <= kernels::max_logit_biases,
           "a task fits its pages");
}

std::vector<Token> tokens_of(const PromptRequest& request, const TextOrTokens& prompt) {
    if (!request.conversation.messages.empty())
        return chat_for(request).encode(request.conversation);
    if (const auto* text = std::get_if<std::string>(&prompt))
        return fuzz_model().tokenizer.encode_prompt(*text);
    return std::get<std::vector<Token>>(prompt);
}

/// The last message stands in for what the model would write.
void take_tools(GenerateRequest& request) {
    prepare(request, fuzz_model().tokenizer);
    if (request.conversation.messages.empty()) return;
    const ReplyPlan plan =
        plan_reply(request, tokens_of(request, ""), chat_for(request), fuzz_model().tokenizer);
    const auto reply =
        model::ReplyReader(*plan.rules).read(request.conversation.messages.back().content, true);
    for (const auto& call : reply.calls) {
        expect(std::ranges::count(request.tools.list.tools, call.name, &model::Tool::name) == 1,
               "a call is of a tool that was offered");
        expect(plan.rules->calls.mode == model::CallRules::Mode::required ||
                   Json::accept(call.arguments),
               "a call's arguments are JSON");
    }
}

void check_claim(const Claim& claim) {
    expect(claim.tokens || claim.text, "a claim has tokens or a text");
    expect(!claim.logprobs || (claim.tokens && claim.logprobs->size() <= claim.tokens->size()),
           "each log-probability of a claim is a token's");
}

template <typename Request>
void take_request(Request request) {
    static const TaskBuilder builder(fuzz_model(), fuzz_context);
    if constexpr (std::is_same_v<Request, RequestError>) {
        throw RequestError(request);
    } else if constexpr (std::is_base_of_v<GenerateRequest, Request>) {
        if constexpr (std::is_same_v<Request, VerifyRequest>) check_claim(request.reply);
        take_tools(request);
        for (const TextOrTokens& prompt : request.prompts)
            check_task(builder.build(request, tokens_of(request, prompt), 0));
    } else if constexpr (std::is_same_v<Request, RerankRequest>) {
        const std::vector<Token> query = fuzz_model().tokenizer.encode(request.query);
        for (const TextOrTokens& document : request.prompts)
            check_task(builder.build(request, query, tokens_of(request, document)));
    } else if constexpr (std::is_base_of_v<PromptRequest, Request>) {
        for (const TextOrTokens& prompt : request.prompts)
            check_task(builder.build(request, tokens_of(request, prompt)));
    } else if constexpr (std::is_same_v<Request, TokenizeRequest>) {
        fuzz_model().tokenizer.encode_prompt(request.text);
    } else if constexpr (std::is_same_v<Request, DetokenizeRequest>) {
        builder.check_tokens(request.tokens, "tokens");
        fuzz_model().tokenizer.decode(request.tokens);
    } else if constexpr (std::is_same_v<Request, UpdateRequest>) {
        expect(request.path.find('\0') == std::string::npos, "a path has no zero byte");
    } else if constexpr (std::is_same_v<Request, AuditRequest>) {
        const pipe::AuditOptions options = request.settings.options(request.model);
        expect(options.activations || options.cache || options.weights, "an audit has a buffer");
    }
}

/// A line that is too long is empty.
std::vector<std::string> lines_in(std::string_view input, std::size_t piece_bytes) {
    LineSplitter splitter(2048);
    std::vector<std::string> lines;
    for (std::size_t at = 0; at < input.size(); at += piece_bytes) {
        std::string_view piece = input.substr(at, piece_bytes);
        while (const auto line = splitter.next(piece)) lines.push_back(line->text);
    }
    return lines;
}

http::Request read_http(std::string_view input, std::size_t piece_bytes) {
    http::Request request;
    http::RequestParser parser(request, 512, 2048);
    std::string pending;
    for (std::size_t at = 0; at < input.size() && !parser.done(); at += piece_bytes) {
        pending += input.substr(at, piece_bytes);
        if (parser.read(http::RequestParser::Part::headers, pending))
            parser.read(http::RequestParser::Part::body, pending);
    }
    if (!parser.done()) throw std::runtime_error("The request is unfinished.");
    expect(request.body.size() <= 2048, "a body is within its limit");
    return request;
}

template <typename Body>
Body body_of(const http::Request& request, Fields (*fields)(Body&)) {
    Body body;
    read_request(fields(body), parse_request(request.body, fuzz_json_depth), UnknownFields::ignore);
    return body;
}

/// The store has one response, resp_1, with the item msg_1_0.
void take_response_request(responses::Body body) {
    const std::string item =
        R"({"id":"msg_1_0","role":"assistant","content":[{"type":"output_text","text":"b"}]})";
    ResponseStore store;
    store.add({"resp_1", R"({"output":[)" + item + "]}",
               R"([{"role":"user","content":"a"},)" + item + ']'},
              1 << 20);
    responses::resolve_input(body, store);
    take_request(body.request);
}

/// The route makes a prompt or a conversation only once it knows the model. This takes a prompt.
void take_ollama_prompt(ollama::Body body) {
    body.request.prompts = {body.prompt};
    take_request(body.request);
}

}  // namespace

void fuzz_socket(std::string_view input) {
    const std::string ended = std::string(input) + '\n';
    const std::vector<std::string> lines = lines_in(ended, ended.size());
    expect(lines == lines_in(ended, 1 + input.size() % 16), "lines do not depend on their pieces");
    for (const std::string& line : lines) {
        const Message message = parse_message(line, fuzz_json_depth);
        expect(Json::accept(to_line(message.id)), "an id can be echoed");
        std::visit([](const auto& request) { take_request(request); }, message.request);
    }
}

/// A whole request or, so that no length has to be kept right, a path and from the next line a
/// body.
void fuzz_http(std::string_view input) {
    const std::string_view line = input.substr(0, input.find('\n'));
    const http::Request request =
        input.starts_with('/') ? http::Request{.path = std::string(line),
                                               .body = std::string(input.substr(line.size()))}
                               : read_http(input, 1 + input.size() % 64);
    if (const auto origin = http::parse_origin(request.header("origin")))
        expect(origin->authority.find('/') == std::string::npos, "an origin has no path");
    if (request.path == "/v1/completions") {
        take_request(body_of(request, openai::completions_fields).request);
    } else if (request.path == "/v1/embeddings") {
        take_request(body_of(request, openai::embeddings_fields));
    } else if (request.path == "/v1/rerank") {
        take_request(body_of(request, openai::rerank_fields));
    } else if (request.path == "/v1/responses") {
        take_response_request(body_of(request, responses::fields_of));
    } else if (request.path == "/v1/messages") {
        take_request(body_of(request, anthropic::message_fields).request);
    } else if (request.path == "/v1/messages/count_tokens") {
        take_request(body_of(request, anthropic::count_fields).request);
    } else if (request.path == "/api/generate") {
        take_ollama_prompt(body_of(request, ollama::generate_fields));
    } else if (request.path == "/api/embed") {
        take_request(body_of(request, ollama::embed_fields));
    } else if (request.path == "/api/embeddings") {
        take_request(body_of(request, ollama::one_embedding_fields));
    } else if (request.path == "/api/show") {
        take_request(body_of(request, ollama::show_fields));
    } else if (request.path == "/api/chat") {
        take_request(body_of(request, ollama::chat_fields).request);
    } else if (request.path == "/tokenize") {
        take_request(body_of(request, openai::tokenize_fields));
    } else if (request.path == "/detokenize") {
        take_request(body_of(request, openai::detokenize_fields));
    } else {
        take_request(body_of(request, openai::chat_fields).request);
    }
}

}  // namespace coild::tests
