// The input of a chat template.
#pragma once

#include <string>
#include <string_view>
#include <vector>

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

}  // namespace coild::model
