#include "model/chat/sample_call.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

namespace coild::model {

Conversation sample_call(ArgumentForm form, std::size_t calls, std::string_view id) {
    const std::string_view arguments =
        form == ArgumentForm::object ? sample_arguments : R"("{\"sample_key\": 1}")";
    const std::string call = fmt::format(R"({{"id": "{}", "type": "function", )"
                                         R"("function": {{"name": "{}", "arguments": {}}}}})",
                                         id, sample_name, arguments);
    const std::string extra =
        fmt::format(R"({{"tool_calls": [{}]}})", fmt::join(std::vector(calls, call), ", "));
    const std::string tools = fmt::format(
        R"([{{"type": "function", "function": {{"name": "{}", "description": "a", "parameters": {}}}}}])",
        sample_name,
        R"({"type": "object", "required": ["sample_key"], )"
        R"("properties": {"sample_key": {"type": "integer", "description": "a"}}})");
    return {.messages = {{"user", "a"}, {"assistant", "", extra}},
            .tools = tools,
            .add_generation_prompt = false};
}

}  // namespace coild::model
