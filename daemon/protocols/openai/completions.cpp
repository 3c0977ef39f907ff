#include "daemon/protocols/openai/completions.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "daemon/schema/types.h"

namespace coild::daemon::http {
namespace {

constexpr std::uint32_t default_max_tokens = 16;  // OpenAI's, which its clients count on.

bool continues_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xc0) == 0x80;
}

std::size_t count_characters(std::string_view text) {
    return text.size() - std::ranges::count_if(text, continues_character);
}

/// Finds where tokens begin in the text that they make, counted in characters.
class TextCursor {
public:
    explicit TextCursor(std::size_t offset = 0) : offset_(offset) {}

    /// Returns the offset of the character that `bytes` begin or continue.
    std::size_t advance(std::string_view bytes) {
        if (!bytes.empty() && !continues_character(bytes.front()))
            offset_ += count_characters(utf8_.finish());
        return std::exchange(offset_, offset_ + count_characters(utf8_.push(bytes)));
    }

private:
    model::Utf8Stream utf8_;
    std::size_t offset_;
};

/// A column of `logprobs`.
struct Entry {
    Token token;
    const TokenResult* result;  ///< Null for a prompt's first token.
    std::size_t offset;
};

class CompletionWriter {
public:
    CompletionWriter(const model::Model& model, const CompletionsBody& body)
        : model_(model), body_(body) {}

    void operator()(JsonWriter& json, const ChoicePiece& choice) {
        const bool echoes = body_.echo && choice.is_first;
        const std::string echo = echoes ? text_of(body_.prompts[choice.prompt]) : "";
        json.member("text", echo + choice.piece.text).key("logprobs");
        if (!body_.options.detail.logprobs) {
            json.null();
            return;
        }
        std::vector<Entry> entries;
        if (echoes) entries = prompt_entries(choice.summary.scores.value(), echo);
        TextCursor& cursor =
            cursors_.try_emplace(choice.index, count_characters(echo)).first->second;
        const std::vector<Token>& ends = model_.generation.end_tokens;
        for (const TokenResult& result : choice.piece.results) {
            const bool is_end = std::ranges::find(ends, result.token) != ends.end();
            entries.push_back(
                {result.token, &result, cursor.advance(is_end ? "" : bytes(result.token))});
        }
        write_logprobs(json, entries);
    }

private:
    std::string_view bytes(Token token) const { return model_.tokenizer.bytes(token); }

    std::string text_of(const Phrase& prompt) const {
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

    void write_logprobs(JsonWriter& json, std::span<const Entry> entries) const {
        json.open('{').key("tokens").open('[');
        for (const Entry& entry : entries) json.value(spell(bytes(entry.token)));
        json.close(']').key("token_logprobs").open('[');
        for (const Entry& entry : entries)
            entry.result ? json.value(entry.result->logprob) : json.null();
        json.close(']').key("top_logprobs").open('[');
        for (const Entry& entry : entries)
            entry.result ? write_alternatives(json, *entry.result) : json.null();
        json.close(']').key("text_offset").open('[');
        for (const Entry& entry : entries) json.value(entry.offset);
        json.close(']').close('}');
    }

    /// The likeliest tokens and the actual one, by their text. Two may have the same text, so the
    /// actual one has the first claim to it, then the likelier, and the other goes by its id.
    JsonWriter& write_alternatives(JsonWriter& json, const TokenResult& result) const {
        std::vector<std::string> taken{spell(bytes(result.token))};
        bool has_actual = false;
        json.open('{');
        for (std::uint32_t i = 0; i < result.top_count; ++i) {
            const Token token = result.top_tokens[i];
            std::string name = spell(bytes(token));
            if (token == result.token) {
                has_actual = true;
            } else if (std::ranges::find(taken, name) != taken.end()) {
                name = fmt::format("token_id:{}", token);
            }
            json.member(name, result.top_logprobs[i]);
            taken.push_back(std::move(name));
        }
        if (!has_actual) json.member(taken.front(), result.logprob);
        return json.close('}');
    }

    const model::Model& model_;
    const CompletionsBody& body_;
    std::map<std::size_t, TextCursor> cursors_;  ///< By choice.
};

}  // namespace

Fields completions_fields(CompletionsBody& body) {
    using namespace types;
    const Fields options = fields_of(body.options);
    Field max_tokens = pick(options, "max_tokens");
    max_tokens.help = "The most tokens to generate; 16 by default";
    return omit(choices_fields(body), {"max_tokens"}) +
           Fields{required(field("prompt", body.prompts, phrase_batch(), "What to continue")),
                  std::move(max_tokens),
                  pick(options, "logprobs"),
                  field("echo", body.echo, boolean(),
                        "Begin each choice, and its logprobs, with the prompt"),
                  field("best_of", body.best_of, integer(1), "Not implemented; it must equal n"),
                  unsupported("suffix", R"([""])")};
}

void answer_completions(const Exchange& exchange) {
    CompletionsBody body;
    read_body(exchange, completions_fields(body), body);
    GenerateRequest& options = body.options;
    if (body.best_of.value_or(options.n) != options.n) {
        throw RequestError(errors::invalid_request,
                           R"("best_of" must equal "n", as coild does not rank choices. Ask for )"
                           R"(them all, with "logprobs".)",
                           "best_of");
    }
    if (!options.max_tokens) options.max_tokens = std::max(default_max_tokens, options.min_tokens);
    options.score_prompt = body.echo && options.detail.logprobs.has_value();
    answer_choices(exchange, body,
                   {"cmpl", "text_completion", CompletionWriter(exchange.service.model(), body)});
}

}  // namespace coild::daemon::http
