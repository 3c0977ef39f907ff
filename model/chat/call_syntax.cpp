#include "model/chat/call_syntax.h"

#include "model/io/text.h"

namespace coild::model {

std::vector<CallSyntax::Opening> CallSyntax::openings() const {
    const auto after = [this](std::string_view trigger, bool at_start = false) {
        return Opening{std::string(trigger),
                       before_name.substr(before_name.find(trigger) + trigger.size()), at_start};
    };
    const auto has = [this](std::string_view part) {
        return before_name.find(part) != std::string::npos;
    };
    if (has(function_recipient)) return {after(function_recipient), after(before_name)};

    // Llama 3 may put a token before a call that is bare JSON.
    if (before_name.empty() || before_name.starts_with('{') || before_name.starts_with("[{") ||
        before_name == "[") {
        std::string compact = before_name;
        std::erase(compact, ' ');
        return {
            after(before_name, true), {compact, "", true}, {std::string(python_tag), before_name}};
    }
    const bool is_marker = before_name.starts_with('<') || before_name.starts_with('[');
    const std::size_t end = is_marker ? before_name.find_first_of(">]") : std::string::npos;
    std::vector openings{end == std::string::npos ? after(trimmed(before_name))
                                                  : after(before_name.substr(0, end + 1))};
    // Qwen3-Coder often leaves out the outer tag.
    if (has(function_open) && !before_name.starts_with(function_open))
        openings.push_back(after(function_open));
    return openings;
}

bool CallSyntax::reopens() const {
    const Opening first = openings().front();
    return !first.at_start && (!between || between->find(first.trigger) != std::string::npos);
}

}  // namespace coild::model
