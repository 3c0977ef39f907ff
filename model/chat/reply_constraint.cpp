#include "model/chat/reply_constraint.h"

#include <fmt/format.h>

namespace coild::model {
namespace {

using Parts = std::vector<ConstraintPart>;
using Part = ConstraintPart::Kind;
using CallMode = CallRules::Mode;

Parts operator+(Parts first, const Parts& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Parts single(Part kind, std::string_view text = "") {
    return {{kind, std::string(text)}};
}

Parts compound(Part kind, Alternatives alternatives) {
    return {{kind, "", std::move(alternatives)}};
}

/// A part of the model's syntax.
Parts fixed(std::string_view text) {
    const std::size_t id = text.find(id_placeholder);
    if (id == std::string_view::npos) return single(Part::marker, text);
    return fixed(text.substr(0, id)) + single(Part::regex, "[a-zA-Z0-9]{9}") +
           fixed(text.substr(id + id_placeholder.size()));
}

Parts arguments_of(const Tool& tool, Dialect dialect) {
    return {{.kind = Part::schema,
             .text = tool.schema,
             .dialect = dialect,
             .lenient = !tool.strict,
             .name = fmt::format("The schema of \"{}\"", tool.name)}};
}

/// Like `fixed`, but each space or newline is optional. It is for calls that the model begins by
/// itself, whose white space may differ from the template's.
Parts spaced(std::string_view text) {
    const std::size_t space = text.find_first_of(" \n");
    if (space == std::string_view::npos) return fixed(text);
    return fixed(text.substr(0, space)) + single(Part::regex, "[ \n]?") +
           spaced(text.substr(space + 1));
}

using WriteSyntax = Parts (*)(std::string_view);

Parts any_call(const CallRules& rules, WriteSyntax write_syntax) {
    Alternatives each;
    for (const Tool& tool : rules.tools)
        each.push_back(single(Part::literal, tool.name) +
                       write_syntax(rules.syntax.before_arguments) +
                       arguments_of(tool, rules.syntax.dialect));
    return compound(Part::group, std::move(each));
}

/// What may follow the first call's arguments, where the model is free to go on.
Parts after_first_call(const CallRules& rules) {
    const CallSyntax& syntax = rules.syntax;
    Parts end = spaced((syntax.dialect == Dialect::json ? " " : "") + syntax.after_arguments);
    if (!rules.parallel) return end;
    const bool repeats = syntax.between && !syntax.reopens();
    const Parts more =
        repeats ? compound(Part::repeat, {spaced(*syntax.between) + any_call(rules, spaced)})
                : Parts();
    return more + end + (rules.openings.front().at_start ? spaced(" ") : single(Part::resume));
}

/// The ways in which free text may end.
Alternatives exits_of(const CallRules& rules) {
    Alternatives exits(1);
    if (rules.mode == CallMode::loose) return exits;
    const Parts ending = after_first_call(rules);
    const std::string& after_name = rules.syntax.before_arguments;
    for (const auto& [trigger, rest, at_start] : rules.openings) {
        if (!at_start) {
            exits.push_back(single(Part::trigger, trigger) + spaced(rest) +
                            any_call(rules, spaced) + ending);
            continue;
        }
        for (const Tool& tool : rules.tools) {
            exits.push_back(
                single(Part::opening_trigger, trigger + tool.name + after_name.substr(0, 1)) +
                spaced(after_name.substr(after_name.empty() ? 0 : 1)) +
                arguments_of(tool, rules.syntax.dialect) + ending);
        }
    }
    return exits;
}

/// The exits that end a thought.
Alternatives thought_ends(const ThoughtSyntax& syntax, bool has_budget,
                          const Tokenizer& tokenizer) {
    Alternatives ends{single(Part::trigger, syntax.close)};
    if (has_budget)
        ends.push_back(
            single(Part::overrun) +
            single(tokenizer.find_added(syntax.close) ? Part::token : Part::literal, syntax.close));
    return ends;
}

/// The model may stop anywhere but in a call.
Alternatives free_reply(const ReplyRules& rules, bool has_budget, const Tokenizer& tokenizer) {
    Alternatives exits = exits_of(rules.calls);
    if (rules.start == ReplyRules::Start::answer) return {compound(Part::free_text, exits)};
    const ThoughtSyntax& syntax = rules.thoughts.front();
    Alternatives ends = thought_ends(syntax, has_budget, tokenizer);
    if (has_budget && syntax == analysis_channel) {  // It could otherwise begin another thought.
        ends.back() = ends.back() + fixed(next_message) + fixed("<|channel|>") +
                      single(Part::regex, "final|commentary");
    }
    for (Parts& end : ends) end = end + compound(Part::free_text, exits);
    ends.emplace_back();
    const Parts thought = compound(Part::free_text, std::move(ends));
    if (rules.start != ReplyRules::Start::open) return {thought};
    exits.push_back(single(Part::opening_trigger, syntax.open) + thought);
    return {compound(Part::free_text, std::move(exits))};
}

}  // namespace

Constraint reply_constraint(const ReplyRules& rules, std::optional<Constraint> content,
                            bool has_budget, const Tokenizer& tokenizer) {
    const CallRules& calls = rules.calls;
    if (!content && calls.mode != CallMode::required)
        return {free_reply(rules, has_budget, tokenizer)};
    const bool may_think = rules.start != ReplyRules::Start::answer;
    const bool has_channels = may_think && rules.thoughts.front() == analysis_channel;
    Alternatives answers = content ? std::move(content->alternatives) : Alternatives();
    if (has_channels && content)
        answers = {fixed(final_channel) + compound(Part::group, std::move(answers))};
    if (!calls.tools.empty())
        answers.push_back(fixed(calls.syntax.before_name) + any_call(calls, fixed) +
                          fixed(calls.syntax.after_arguments));
    if (!may_think) return {std::move(answers)};

    const ThoughtSyntax& syntax = rules.thoughts.front();
    Parts thought = compound(Part::free_text, thought_ends(syntax, has_budget, tokenizer)) +
                    (has_channels ? fixed(next_message) : single(Part::regex, "\n{0,2}"));
    if (rules.start == ReplyRules::Start::open)
        thought = compound(Part::group, {fixed(syntax.open) + thought, {}});
    return {{thought + compound(Part::group, std::move(answers))}};
}

}  // namespace coild::model
