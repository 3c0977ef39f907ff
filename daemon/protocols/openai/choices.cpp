#include "daemon/protocols/openai/choices.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>
#include <random>

#include "daemon/protocols/openai/batch.h"
#include "daemon/schema/types.h"

namespace coild::daemon::http {
namespace {

Type<bool> stream_options() {
    return {R"(an object such as {"include_usage": true})", Notation::json,
            [](const Json& value) {
                if (!value.is_object()) reject(value);
                const auto wish = value.find("include_usage");
                return wish != value.end() && !wish->is_null() && types::boolean().read(*wish);
            },
            R"({"type":"object","properties":{"include_usage":{"type":["boolean","null"]}}})"};
}

/// Each prompt of a batch gets tables of its own for these, so a short request could ask for much.
void check_batch_words(const ChoicesBody& body) {
    constexpr std::size_t max_bytes = std::size_t{1} << 20;
    std::size_t bytes = 0;
    for (const std::string& stop : body.options.stop) bytes += stop.size();
    for (const Phrase& word : body.options.bad_words)
        bytes += std::visit([](const auto& items) { return items.size(); }, word);
    if (bytes * body.prompts.size() <= max_bytes) return;
    throw RequestError(
        errors::invalid_request,
        fmt::format(R"("stop" and "bad_words" have {} bytes for each of {} prompts; )"
                    "the limit is {} in all. Split the batch.",
                    bytes, body.prompts.size(), max_bytes),
        "prompt");
}

/// The generations of one request, from their admission to the end of the response.
class Choices {
public:
    Choices(const Exchange& exchange, const ChoicesBody& body, const ChoiceFormat& format);

    void stream();
    void send_whole();

private:
    void for_each_piece(const std::function<void(std::size_t prompt, Piece)>& take);
    std::string choice_json(std::size_t prompt, const Piece& piece);
    std::string opening() const;
    std::string closing_with_usage() const;

    const Exchange& exchange_;
    const ChoicesBody& body_;
    const ChoiceFormat& format_;
    Batch generations_;
    std::vector<bool> begun_;  ///< For each choice.
};

Choices::Choices(const Exchange& exchange, const ChoicesBody& body, const ChoiceFormat& format)
    : exchange_(exchange), body_(body), format_(format) {
    check_batch_words(body);
    GenerateRequest request = body.options;
    generations_ = start_batch(exchange, "prompt", body.prompts, request.n, [&](Phrase prompt) {
        request.prompt = std::move(prompt);
        return exchange.service.generate(request, exchange.call, exchange.yield);
    });
    begun_.resize(generations_.size() * request.n);
}

void Choices::stream() {
    Response& response = exchange_.response;
    response.begin_events(exchange_.yield.get_executor(), exchange_.service.limits().http_ping);
    const std::string start = opening();
    const std::string_view usage = body_.include_usage ? R"(,"usage":null)" : "";
    for_each_piece([&](std::size_t prompt, const Piece& piece) {
        std::string event = fmt::format("{}{}]{}", start, choice_json(prompt, piece), usage);
        if (piece.finish != FinishReason::none)
            event += fmt::format(R"(,"seed":{})", generations_[prompt]->summary().seed);
        response.add_event(event += '}');
    });
    if (body_.include_usage) response.add_event(start + closing_with_usage());
    response.end();
}

void Choices::send_whole() {
    const std::uint32_t n = body_.options.n;
    std::vector<Piece> pieces(begun_.size());
    for_each_piece([&](std::size_t prompt, Piece piece) {
        const std::size_t index = prompt * n + piece.choice;
        pieces[index] = std::move(piece);
    });
    Response& response = exchange_.response;
    response.add_json(opening());
    for (std::size_t index = 0; index < pieces.size(); ++index) {
        if (index > 0) response.add_json(",");
        response.add_json(choice_json(index / n, pieces[index]));
    }
    response.add_json(closing_with_usage());
    response.end();
}

void Choices::for_each_piece(const std::function<void(std::size_t, Piece)>& take) {
    for (std::size_t running = generations_.size(); running > 0;) {
        bool had_news = false;  // Taking a piece may yield, and so miss the call's wake-up.
        for (std::size_t prompt = 0; prompt < generations_.size(); ++prompt) {
            Generation& generation = *generations_[prompt];
            auto pieces = generation.done() ? std::nullopt : generation.poll();
            if (!pieces) continue;
            had_news = true;
            if (generation.done()) --running;
            for (Piece& piece : *pieces) take(prompt, std::move(piece));
        }
        if (!had_news) exchange_.call.wait(exchange_.yield);
    }
}

std::string Choices::choice_json(std::size_t prompt, const Piece& piece) {
    const Summary& summary = generations_[prompt]->summary();
    const std::size_t index = prompt * body_.options.n + piece.choice;
    const ChoicePiece choice{piece, summary, prompt, index, !begun_[index]};
    begun_[index] = true;

    JsonWriter json;
    const auto write = [&] {
        format_.write(json.open('{').member("index", index), choice);
        json.key("finish_reason");
        if (piece.finish == FinishReason::none) {
            json.null();
        } else {
            json.value(piece.finish == FinishReason::stop ? format_.stop_reason(index) : "length");
        }
    };
    std::size_t tokens = piece.results.size();
    if (choice.is_first && summary.scores) tokens += summary.prompt_tokens;
    const std::size_t entries = tokens * (1 + body_.options.detail.logprobs.value_or(0));
    exchange_.service.worker().run(entries * sizeof(float), write, exchange_.yield);
    return json.close('}').take();
}

/// Everything before the first choice. Each call makes a new id.
std::string Choices::opening() const {
    JsonWriter json;
    json.open('{').member("id", random_id(format_.id_prefix)).member("object", format_.object);
    write_source(json.member("created", std::time(nullptr)), exchange_.service, generations_);
    return json.key("choices").open('[').take();
}

/// Everything after the last choice.
std::string Choices::closing_with_usage() const {
    const Usage& usage = exchange_.call.usage();
    JsonWriter json;
    json.close(']').key("usage").open('{').member("prompt_tokens", usage.prompt_tokens);
    json.member("completion_tokens", usage.completion_tokens);
    json.member("total_tokens", usage.prompt_tokens + usage.completion_tokens);
    json.key("prompt_tokens_details").open('{').member("cached_tokens", usage.cached_tokens);
    json.close('}').close('}');
    if (generations_.size() == 1) {
        json.member("seed", generations_.front()->summary().seed);
    } else {
        json.key("seeds").open('[');
        for (const auto& generation : generations_) json.value(generation->summary().seed);
        json.close(']');
    }
    return json.close('}').take();
}

}  // namespace

Fields choices_fields(ChoicesBody& body) {
    const Fields options = fields_of(body.options);
    return omit(options, {"prompt", "messages", "chat_template_kwargs", "add_generation_prompt",
                          "logprobs", "top_logprobs", "score_prompt", "entropy", "labels"}) +
           Fields{model_field(body), renamed(pick(options, "stop_tokens"), "stop_token_ids"),
                  field("stream_options", body.include_usage, stream_options(),
                        "With include_usage, a stream's last chunk has the usage"),
                  unsupported("guided_grammar")} +
           vllm_fields_of(body.options.form);
}

void answer_choices(const Exchange& exchange, const ChoicesBody& body, const ChoiceFormat& format) {
    Choices choices(exchange, body, format);
    body.options.stream ? choices.stream() : choices.send_whole();
}

std::string random_id(std::string_view prefix) {
    thread_local std::mt19937_64 random = [] {
        std::random_device entropy("/dev/urandom");
        std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
        return std::mt19937_64(seed);
    }();
    return fmt::format("{}-{:016x}{:016x}", prefix, random(), random());
}

std::string spell(std::string_view bytes) {
    if (model::valid_utf8_length(bytes) == bytes.size()) return std::string(bytes);
    std::string spelling = "bytes:";
    for (const char byte : bytes)
        spelling += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    return spelling;
}

}  // namespace coild::daemon::http
