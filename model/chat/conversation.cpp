#include "model/chat/conversation.h"

#include <fmt/core.h>

namespace coild::model {

Conversation sample_call(ArgumentForm form) {
    const std::string_view arguments =
        form == ArgumentForm::object ? sample_arguments : R"("{\"sample_key\": 1}")";
    const std::string calls = fmt::format(R"({{"tool_calls": [{{"id": "{}", "type": "function", )"
                                          R"("function": {{"name": "{}", "arguments": {}}}}}]}})",
                                          sample_id, sample_name, arguments);
    const std::string tools = fmt::format(
        R"([{{"type": "function", "function": {{"name": "{}", "description": "a", "parameters": {}}}}}])",
        sample_name,
        R"({"type": "object", "required": ["sample_key"], )"
        R"("properties": {"sample_key": {"type": "integer", "description": "a"}}})");
    return {.messages = {{"user", "a"}, {"assistant", "", calls}},
            .tools = tools,
            .add_generation_prompt = false};
}

}  // namespace coild::model
