#include "model/chat/chat_template.h"

#include <algorithm>
#include <array>

#include "model/chat/jinja/builtins.h"
#include "model/chat/jinja/json.h"
#include "model/chat/jinja/render.h"
#include "model/chat/jinja/text.h"
#include "model/chat/sample_call.h"
#include "model/io/error.h"
#include "model/io/text.h"
#include "model/io/utf8.h"
#include "model/loader/model.h"

namespace coild::model {
namespace {

constexpr std::uint64_t max_quick_steps = 20'000;
constexpr std::size_t max_quick_bytes = 16 << 10;

/// `transformers` marks the end of a message that is to be continued with this, and some templates
/// know it.
constexpr std::string_view continuation_mark = "CONTINUE_FINAL_MESSAGE_TAG ";

jinja::Node parse_template(std::string_view source, const std::string& name) {
    if (source.size() > max_template_bytes) {
        fail("{} has {} bytes; the limit for a chat template is {}.", name,
             with_commas(source.size()), with_commas(max_template_bytes));
    }
    if (const std::size_t valid = valid_utf8_length(source); valid < source.size()) {
        fail("{} is not UTF-8 at byte {}.", name, with_commas(valid));
    }
    try {
        return jinja::parse(without_bom(source));
    } catch (const std::runtime_error& error) {
        fail("{} cannot be used as a chat template: {}.", name, error.what());
    }
}

/// Returns the model's templates by name. A single template is called "default".
std::map<std::string, std::string> own_templates(const Model& model) {
    if (const auto file = model.files.find("chat_template.jinja"); file != model.files.end()) {
        return {{"default", file->second}};
    }
    std::map<std::string, std::string> sources;
    for (const char* name : {"tokenizer_config.json", "chat_template.json"}) {
        const JsonFile file = parse_model_file(model.origin, model.files, name);
        const JsonValue entry = file["chat_template"];
        if (!entry) continue;
        if (entry.is_text()) return {{"default", entry.text()}};
        for (const JsonValue& item : entry.items())
            sources[item["name"].text()] = item["template"].text();
        break;
    }
    return sources;
}

jinja::Variables named_tokens(const Model& model) {
    const JsonFile config = parse_model_file(model.origin, model.files, "tokenizer_config.json");
    const JsonFile map = parse_model_file(model.origin, model.files, "special_tokens_map.json");
    jinja::Variables variables;
    for (const char* key : special_token_keys) {
        const JsonValue token = config[key] ? config[key] : map[key];
        if (token)
            variables[key] =
                jinja::Value(MarkedText((token.is_text() ? token : token["content"]).text()));
    }
    // GPT-2's files name no tokens, and leave them to the defaults of its class.
    const GenerationConfig& generation = model.generation;
    if (variables.empty() && generation.start_token && !generation.end_tokens.empty()) {
        variables["bos_token"] =
            jinja::Value(MarkedText(repair_utf8(model.tokenizer.bytes(*generation.start_token))));
        variables["eos_token"] =
            jinja::Value(MarkedText(repair_utf8(model.tokenizer.bytes(generation.end_tokens[0]))));
    }
    return variables;
}

MarkedText user_text(std::string_view text, bool untrusted = true) {
    if (valid_utf8_length(text) < text.size()) fail("a message is not UTF-8");
    return MarkedText(text, untrusted);
}

// Some templates build a special token from the role, as in "<|" + role + "|>". To allow that, the
// usual roles are trusted. Any other role is untrusted, like the content.
jinja::Value message_value(const Message& message, std::string_view ending) {
    constexpr std::array roles{"system", "developer", "user",   "assistant",
                               "tool",   "function",  "ipython"};
    const bool is_usual = std::ranges::count(roles, message.role) > 0;
    MarkedText content = user_text(message.content);
    content.append(message.appended);
    content.append(ending);
    jinja::Members members{{jinja::Value("role"), jinja::Value(user_text(message.role, !is_usual))},
                           {jinja::Value("content"), jinja::Value(std::move(content))}};
    if (message.extra.empty()) return jinja::Value(std::move(members));
    const jinja::Value extra = jinja::from_json(message.extra, "a message");
    for (const auto& [key, value] : extra.dict()) {
        // Like `transformers`, take a null for a member that is left out.
        if (key != members[0].first && key != members[1].first && !value.is_none())
            members.emplace_back(key, value);
    }
    return jinja::Value(std::move(members));
}

/// Tokenizing costs far more than rendering, so a prompt may be only so much longer than its
/// conversation.
void check_prompt_size(const MarkedText& prompt, const Conversation& conversation) {
    constexpr std::size_t bytes_per_turn = 64, max_growth = 16;
    std::size_t given =
        conversation.tools.size() + conversation.variables.size() + conversation.documents.size();
    for (const Message& message : conversation.messages)
        given += bytes_per_turn + message.role.size() + message.content.size() +
                 message.extra.size() + message.appended.size();
    const std::size_t limit = max_template_bytes + max_growth * given;
    if (prompt.size() <= limit) return;
    fail("it writes {} bytes, and the limit for them is {}", with_commas(prompt.size()),
         with_commas(limit));
}

}  // namespace

struct ChatTemplate::Parts {
    Parts(const Model& model, std::string_view source, const std::string& name,
          std::optional<jinja::Node> body_for_tools = std::nullopt)
        : text(source),
          tokenizer(model.tokenizer),
          constants(named_tokens(model)),
          body(parse_template(source, name)),
          tool_body(std::move(body_for_tools)),
          guarded(tokenizer.special_tokens()) {
        guard_markers(guarded, {.messages = {{"user", "a"}, {"assistant", "b"}, {"user", "c"}},
                                .add_generation_prompt = false});
        guarded_with_tools = guarded;
        for (const ArgumentForm form : {ArgumentForm::object, ArgumentForm::string}) {
            Conversation sample = sample_call(form);
            sample.messages.insert(
                sample.messages.end(),
                {{"tool", "a", fmt::format(R"({{"tool_call_id": "{}"}})", id_placeholder)},
                 {"assistant", "b"},
                 {"user", "c"}});
            guard_markers(guarded_with_tools, sample);
        }
        for (const char* marker : {"<tool_call>", "</tool_call>"})
            if (const auto token = tokenizer.find_added(marker)) guarded_with_tools.insert(*token);
    }

    // Some tokenizers do not flag their turn markers as special. This renders a sample conversation
    // and guards every added token that the template wrote.
    void guard_markers(TokenSet& markers, const Conversation& sample) const {
        try {
            for (const Token token : tokenizer.encode(render(sample).view())) {
                const std::string bytes = repair_utf8(tokenizer.bytes(token));
                if (tokenizer.added_tokens().contains(token) &&
                    !jinja::stripped(bytes, jinja::Sides::left).empty()) {
                    markers.insert(token);
                }
            }
        } catch (const std::invalid_argument&) {
            return;  // The template refuses the sample, so only the special tokens are guarded.
        }
    }

    // The markers of tool calls are guarded only when there are tools. A client that declares none
    // may be writing such markers into its messages on purpose.
    std::vector<Token> encode(const MarkedText& prompt, const Conversation& conversation) const {
        const auto is_about_tools = [](const Message& message) {
            return message.role == "tool" || !message.appended.empty();
        };
        const bool has_tools = !conversation.tools.empty() ||
                               std::ranges::any_of(conversation.messages, is_about_tools);
        return tokenizer.encode(prompt, has_tools ? guarded_with_tools : guarded);
    }

    jinja::Variables variables_of(const Conversation& conversation) const {
        jinja::Variables variables = constants;
        variables["documents"] =
            conversation.documents.empty()
                ? jinja::Value()
                : jinja::from_json(conversation.documents, "the list of documents");
        if (const std::string& effort = conversation.reasoning_effort; !effort.empty()) {
            variables["reasoning_effort"] = jinja::Value(MarkedText(effort));
            variables["enable_thinking"] = variables["thinking"] = jinja::Value(effort != "none");
        }
        if (!conversation.variables.empty()) {
            const jinja::Value given =
                jinja::from_json(conversation.variables, "the object of variables");
            for (const auto& [name, value] : given.dict()) variables[name.text().str()] = value;
        }
        jinja::Items messages;
        for (const Message& message : conversation.messages) {
            const bool continues =
                conversation.continues && &message == &conversation.messages.back();
            messages.push_back(message_value(message, continues ? continuation_mark : ""));
        }
        variables["messages"] = jinja::Value(std::move(messages));
        variables["tools"] = conversation.tools.empty()
                                 ? jinja::Value()
                                 : jinja::from_json(conversation.tools, "the list of tools");
        variables["add_generation_prompt"] =
            jinja::Value(conversation.add_generation_prompt && !conversation.continues);
        return variables;
    }

    /// With fewer steps than the full limit, running out of them throws OutOfSteps to the caller.
    MarkedText render(const Conversation& conversation,
                      std::uint64_t max_steps = jinja::max_render_steps) const {
        try {
            const bool with_tools = tool_body && !conversation.tools.empty();
            MarkedText prompt = jinja::render(with_tools ? *tool_body : body,
                                              variables_of(conversation), max_steps);
            check_prompt_size(prompt, conversation);
            if (!conversation.continues) return prompt;
            const std::size_t end = prompt.view().rfind(trimmed(continuation_mark));
            if (end == std::string_view::npos) fail("it leaves out the message to be continued");
            return prompt.slice(0, end);
        } catch (const jinja::Refusal& refusal) {
            throw std::invalid_argument(
                fmt::format("The chat template refuses these messages: {}", refusal.what()));
        } catch (const std::runtime_error& error) {
            if (max_steps < jinja::max_render_steps &&
                dynamic_cast<const jinja::OutOfSteps*>(&error) != nullptr)
                throw;
            const std::string_view reason = error.what();
            throw std::invalid_argument(
                fmt::format("The chat template cannot render these messages: {}{}", reason,
                            reason.ends_with('.') ? "" : "."));
        }
    }

    std::string text;
    Tokenizer tokenizer;
    jinja::Variables constants;
    jinja::Node body;
    std::optional<jinja::Node> tool_body;
    TokenSet guarded;
    TokenSet guarded_with_tools;
};

ChatTemplate::ChatTemplate(const Model& model) {
    const std::map<std::string, std::string> sources = own_templates(model);
    if (!sources.contains("default")) {
        fail(
            "This model has no chat template. Give it one with --chat-template, or send a prompt "
            "in place of messages.");
    }
    std::optional<jinja::Node> tool_body;
    if (sources.contains("tool_use"))
        tool_body = parse_template(sources.at("tool_use"), "The model's template for tools");
    parts_ = std::make_shared<Parts>(model, sources.at("default"), "The model's template",
                                     std::move(tool_body));
}

ChatTemplate::ChatTemplate(const Model& model, std::string_view source, const std::string& name)
    : parts_(std::make_shared<Parts>(model, source, name)) {}

// The template writes the start token if the model wants one, so the post-processor adds nothing.
std::vector<Token> ChatTemplate::encode(const Conversation& conversation) const {
    return parts_->encode(parts_->render(conversation), conversation);
}

std::optional<std::vector<Token>> ChatTemplate::encode_if_quick(
    const Conversation& conversation) const {
    try {
        const MarkedText prompt = parts_->render(conversation, max_quick_steps);
        if (prompt.size() > max_quick_bytes) return std::nullopt;
        return parts_->encode(prompt, conversation);
    } catch (const jinja::OutOfSteps&) {
        return std::nullopt;
    }
}

const std::string& ChatTemplate::source() const {
    return parts_->text;
}

std::string ChatTemplate::render(const Conversation& conversation) const {
    return parts_->render(conversation).str();
}

}  // namespace coild::model
