#include "daemon/service/prompts.h"

#include <fmt/core.h>

#include <boost/asio/post.hpp>

#include "model/chat/infill.h"

namespace coild::daemon {
namespace {

std::vector<Token> encode_prompt(const PromptRequest& request, const TextOrTokens& prompt,
                                 const ServedModel& model, const JobLanes& jobs,
                                 RequestHandle& handle, const pipe::Yield& yield) {
    const auto* text = std::get_if<std::string>(&prompt);
    if (!text && !request.suffix.empty())
        throw RequestError(errors::invalid_request, R"("suffix" needs a prompt that is a string.)",
                           "suffix");
    if (!text) return std::get<std::vector<Token>>(prompt);
    // `truncate_prompt_tokens` may keep the last tokens, so then the text cannot be cut here.
    const std::string_view kept =
        request.truncate_prompt_tokens
            ? *text
            : model.task_builder().limit_length(*text, request.truncate, "prompt");
    const model::Tokenizer& tokenizer = model.tokenizer();
    std::vector<Token> tokens;
    const auto encode = [&] {
        if (!request.suffix.empty())
            tokens = model::find_infill(tokenizer).value().encode(
                kept, model.task_builder().limit_length(request.suffix, false, "suffix"),
                tokenizer);
        else
            tokens = request.adds_special_tokens ? tokenizer.encode_prompt(kept)
                                                 : tokenizer.encode(kept);
    };
    jobs.run(kept.size() + request.suffix.size(), encode, yield, &handle);
    return tokens;
}

}  // namespace

std::vector<Token> encode_conversation(const model::Conversation& conversation, const Chat& chat,
                                       const JobLanes& jobs, RequestHandle& handle,
                                       const pipe::Yield& yield) {
    // A template may do much work even for a short conversation, so the size alone cannot decide.
    const std::size_t bytes = bytes_of(conversation);
    if (bytes <= JobLanes::small_input_bytes) {
        if (auto tokens = chat.encode_if_quick(conversation)) return std::move(*tokens);
    }
    std::vector<Token> tokens;
    const auto encode = [&] { tokens = chat.encode(conversation); };
    jobs.run_on_worker(bytes, encode, yield, &handle);
    return tokens;
}

std::vector<pipe::Task> tasks_for_prompts(const PromptRequest& request, const ServedModel& model,
                                          const MakeTask& make_task, const JobLanes& jobs,
                                          RequestHandle& handle, const pipe::Yield& yield) {
    if (!request.truncate_prompt_tokens)
        model.task_builder().check_length(bytes_of(request.conversation), "messages");
    std::vector<pipe::Task> tasks;
    try {
        for (const TextOrTokens& prompt : request.prompts) {
            // Short prompts are prepared on this thread, so other requests run between them.
            if (!tasks.empty()) boost::asio::post(yield.get_executor(), yield);
            std::vector<Token> tokens =
                request.conversation.messages.empty()
                    ? encode_prompt(request, prompt, model, jobs, handle, yield)
                    : encode_conversation(request.conversation, model.chat(), jobs, handle, yield);
            handle.check();
            tasks.push_back(make_task(std::move(tokens)));
        }
    } catch (const RequestError& error) {
        if (error.field != "prompt" && error.field != request.prompts_field) throw;
        const std::string field(request.prompts_field);
        const std::string which =
            request.prompts.size() > 1 ? fmt::format("{}[{}]: ", field, tasks.size()) : "";
        throw RequestError(error.code, which + error.what(), field);
    }
    return tasks;
}

}  // namespace coild::daemon
