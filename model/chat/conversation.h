// The input of a chat template.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/chat/call_syntax.h"
#include "model/tokenizer/marked_text.h"

namespace coild::model {

struct Message {
    std::string role;
    std::string content;
    std::string extra;    ///< Empty, or a JSON object of more members, such as "tool_calls".
    MarkedText appended;  ///< It follows the content, and may have markers that coild wrote.
};

struct Conversation {
    std::vector<Message> messages;
    std::string tools;      ///< Empty, or a JSON list.
    std::string variables;  ///< Empty, or a JSON object, such as {"enable_thinking": false}.
    bool add_generation_prompt = true;
    bool continues = false;  ///< The prompt ends with the last message's content.
    std::string documents;   ///< Empty, or a JSON list.
    std::string reasoning_effort;
};

/// The form in which a template wants a tool call's arguments. OpenAI's API has them as JSON inside
/// a string, but most templates want the object itself.
enum class ArgumentForm { object, string };

/// Returns a conversation that offers a tool and ends with calls of it. Rendering it shows how a
/// template writes them.
Conversation sample_call(ArgumentForm form, std::size_t calls = 1,
                         std::string_view id = id_placeholder);

// These are the parts of that call, to look for in the rendered text.
inline constexpr std::string_view sample_name = "sample_tool";
inline constexpr std::string_view sample_arguments = R"({"sample_key": 1})";

}  // namespace coild::model
