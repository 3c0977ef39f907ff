#include "daemon/service/prompts.h"

#include <fmt/core.h>

#include <boost/asio/post.hpp>

namespace coild::daemon {
namespace {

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

std::vector<Token> encode_prompt(const PromptRequest& request, const TextOrTokens& prompt,
                                 const ServedModel& model, const JobLanes& jobs,
                                 RequestHandle& handle, const pipe::Yield& yield) {
    const auto* text = std::get_if<std::string>(&prompt);
    if (!text) return std::get<std::vector<Token>>(prompt);
    const std::string_view kept =
        model.task_builder().limit_length(*text, request.truncate, "prompt");
    std::vector<Token> tokens;
    const auto encode = [&] {
        tokens = request.adds_special_tokens ? model.tokenizer().encode_prompt(kept)
                                             : model.tokenizer().encode(kept);
    };
    jobs.run(kept.size(), encode, yield, &handle);
    return tokens;
}

}  // namespace

std::vector<pipe::Task> tasks_for_prompts(const PromptRequest& request, const ServedModel& model,
                                          const MakeTask& make_task, const JobLanes& jobs,
                                          RequestHandle& handle, const pipe::Yield& yield) {
    std::vector<pipe::Task> tasks;
    try {
        for (const TextOrTokens& prompt : request.prompts) {
            // Short prompts are prepared on this thread, and a thousand in a row would stall
            // streams.
            if (!tasks.empty()) boost::asio::post(yield.get_executor(), yield);
            std::vector<Token> tokens =
                request.conversation.messages.empty()
                    ? encode_prompt(request, prompt, model, jobs, handle, yield)
                    : encode_conversation(request.conversation, model.chat(), jobs, handle, yield);
            handle.check();
            tasks.push_back(make_task(std::move(tokens)));
        }
    } catch (const RequestError& error) {
        if (error.field != "prompt") throw;
        const std::string field(request.prompts_field);
        const std::string which =
            request.prompts.size() > 1 ? fmt::format("{}[{}]: ", field, tasks.size()) : "";
        throw RequestError(error.code, which + error.what(), field);
    }
    return tasks;
}

}  // namespace coild::daemon
