#include "daemon/protocols/openai/completions.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "model/io/utf8.h"

namespace coild::daemon::openai {
namespace {

constexpr std::uint32_t default_max_tokens = 16;  // Clients rely on this default of OpenAI's.

using model::count_characters;

/// Finds where tokens begin in the text that they make, counted in characters.
class TextCursor {
public:
    explicit TextCursor(std::size_t offset = 0) : offset_(offset) {}

    /// Returns the offset of the character that `bytes` begin or continue.
    std::size_t advance(std::string_view bytes) {
        if (!bytes.empty() && !model::continues_character(bytes.front()))
            offset_ += count_characters(utf8_.finish());
        return std::exchange(offset_, offset_ + count_characters(utf8_.push(bytes)));
    }

private:
    model::Utf8Stream utf8_;
    std::size_t offset_;
};

/// One token in the lists of `logprobs`.
struct Entry {
    Token token;
    const TokenResult* result;  ///< Null for a prompt's first token.
    std::size_t offset;
};

/// Fills the choices of one request. It remembers how far each choice's text has come.
class CompletionWriter {
public:
    CompletionWriter(const model::Model& model, const CompletionsBody& body)
        : model_(model), logprobs_(body.request.detail.logprobs.has_value()) {
        if (body.echo) echoes_ = body.request.prompts;
    }

    void operator()(Json& choice, const Piece& piece, const Summary& summary) {
        const bool echoes = !echoes_.empty() && piece.is_first;
        const std::string echo = echoes ? text_of(echoes_[piece.prompt]) : "";
        choice["text"] = echo + piece.text;
        choice["logprobs"] = nullptr;
        if (!logprobs_) return;
        std::vector<Entry> entries;
        if (echoes) entries = prompt_entries(summary.prompts[piece.prompt].scores.value(), echo);
        TextCursor& cursor =
            cursors_.try_emplace(piece.index, count_characters(echo)).first->second;
        const std::vector<Token>& ends = model_.generation.end_tokens;
        for (const TokenResult& result : piece.results) {
            const bool is_end = std::ranges::find(ends, result.token) != ends.end();
            entries.push_back(
                {result.token, &result, cursor.advance(is_end ? "" : bytes(result.token))});
        }
        choice["logprobs"] = logprobs_json(entries);
    }

private:
    std::string_view bytes(Token token) const { return model_.tokenizer.bytes(token); }

    std::string text_of(const TextOrTokens& prompt) const {
        if (const auto* text = std::get_if<std::string>(&prompt)) return *text;
        return model_.tokenizer.decode(std::get<std::vector<Token>>(prompt));
    }

    std::vector<Entry> prompt_entries(const PromptScores& scores, std::string_view text) const {
        const std::size_t length = count_characters(text);
        std::vector<Entry> entries;
        TextCursor cursor;
        // The tokenizer may have put a start token and a space before the text.
        const Token first = scores.tokens.front();
        const std::size_t opening =
            first == model_.generation.start_token && !text.starts_with(bytes(first)) ? 1 : 0;
        for (std::size_t i = 0; i < scores.tokens.size(); ++i) {
            const Token token = scores.tokens[i];
            std::string_view own = i < opening ? "" : bytes(token);
            if (i == opening) own = model_.tokenizer.opening_bytes(token);
            const auto* result = i < scores.first ? nullptr : &scores.results[i - scores.first];
            entries.push_back({token, result, std::min(cursor.advance(own), length)});
        }
        return entries;
    }

    Json logprobs_json(std::span<const Entry> entries) const {
        Json::array_t tokens, logprobs, alternatives, offsets;
        for (const Entry& entry : entries) {
            tokens.emplace_back(token_text(bytes(entry.token)));
            logprobs.push_back(entry.result ? Json(as_decimal(entry.result->logprob)) : Json());
            alternatives.push_back(entry.result ? alternatives_json(*entry.result) : Json());
            offsets.emplace_back(entry.offset);
        }
        Json json = reserved_object(4);
        json["tokens"] = std::move(tokens);
        json["token_logprobs"] = std::move(logprobs);
        json["top_logprobs"] = std::move(alternatives);
        json["text_offset"] = std::move(offsets);
        return json;
    }

    /// The likeliest tokens and the actual one, keyed by their text. If two have the same text, the
    /// actual token keeps it, or else the likelier one, and the other is keyed by its id.
    Json alternatives_json(const TokenResult& result) const {
        const std::string actual = token_text(bytes(result.token));
        Json json = reserved_object(result.top_count + 1);
        for (std::uint32_t i = 0; i < result.top_count; ++i) {
            const Token token = result.top_tokens[i];
            std::string key = token_text(bytes(token));
            if (token != result.token && (key == actual || json.contains(key)))
                key = fmt::format("token_id:{}", token);
            json[key] = as_decimal(result.top_logprobs[i]);
        }
        if (!json.contains(actual)) json[actual] = as_decimal(result.logprob);
        return json;
    }

    const model::Model& model_;
    bool logprobs_;
    std::vector<TextOrTokens> echoes_;           ///< The prompts, if they are to be echoed.
    std::map<std::size_t, TextCursor> cursors_;  ///< By choice.
};

}  // namespace

Fields completions_fields(CompletionsBody& body) {
    using namespace types;
    const Fields options = fields_of(body.request);
    Fields fields = choices_fields(body, options);
    std::ranges::find(fields, "max_tokens", &Field::name)->help =
        "The most tokens to generate; 16 by default";
    return std::move(fields) +
           Fields{required(prompt_list_field("prompt", body.request, "What to continue")),
                  pick(options, "logprobs"),
                  field("echo", body.echo, boolean(),
                        "Begin each choice, and its logprobs, with the prompt"),
                  field("best_of", body.best_of, integer(1), "Not implemented; it must equal n"),
                  pick(options, "suffix"),
                  field("add_special_tokens", body.request.adds_special_tokens, boolean(),
                        "Add what a prompt gets, such as a start token; true by default")};
}

void answer_completions(const Exchange& exchange) {
    CompletionsBody body;
    read_body(exchange, completions_fields(body));
    GenerateRequest& request = body.request;
    if (body.best_of.value_or(request.n) != request.n) {
        throw RequestError(errors::invalid_request,
                           R"("best_of" must equal "n", as coild does not rank choices. Ask for )"
                           R"(them all, with "logprobs".)",
                           "best_of");
    }
    if (body.echo && (request.truncate_prompt_tokens || !request.suffix.empty()))
        throw RequestError(
            errors::invalid_request,
            not_both("echo", request.suffix.empty() ? "truncate_prompt_tokens" : "suffix"), "echo");
    if (!request.max_tokens) request.max_tokens = std::max(default_max_tokens, request.min_tokens);
    request.score_prompt = body.echo && request.detail.logprobs.has_value();
    const auto model = exchange.service.model_for(request, exchange.handle, exchange.yield);
    const ChoiceFormat format{"cmpl", "text_completion", CompletionWriter(model->model(), body)};
    answer_choices(exchange, std::move(body), format);
}

}  // namespace coild::daemon::openai
