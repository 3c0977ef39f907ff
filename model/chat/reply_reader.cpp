#include "model/chat/reply_reader.h"

#include "model/io/text.h"

namespace coild::model {
namespace {

/// When parsing a call fails, it is tried again from the next byte. To keep the time linear, the
/// reader stops looking for calls after `max_long_failures` failures that each read this far.
constexpr std::size_t long_failure_bytes = 1024;
constexpr int max_long_failures = 32;

constexpr std::size_t max_header_bytes = 256;

}  // namespace

ReplyReader::ReplyReader(const ReplyRules& rules) : rules_(&rules) {
    using Start = ReplyRules::Start;
    if (rules.start == Start::answer) return;
    if (rules.start != Start::open) thought_ = &rules.thoughts.front();
    phase_ = rules.start == Start::open      ? Phase::opening
             : rules.start == Start::thought ? Phase::before_thought
                                             : Phase::thought;
}

ReplyDelta ReplyReader::read(std::string_view text, bool is_last) {
    held_ += text;
    ReplyDelta delta;
    if (!is_last && held_.size() < next_try_bytes_) return delta;
    std::string_view rest = held_;
    while (!rest.empty()) {
        if (phase_ == Phase::arguments) {
            rest.remove_prefix(stream_arguments(rest, delta));
            continue;
        }
        Scanner scanner(rest);
        Step step = next_step(scanner);
        if (scanner.needs_more_text() && !is_last) break;
        apply(std::move(step), delta);
        rest.remove_prefix(scanner.position());
    }
    held_.erase(0, held_.size() - rest.size());
    // A long call is not parsed for each token.
    next_try_bytes_ = held_.size() + held_.size() / 16;
    return delta;
}

bool ReplyReader::protects(std::string_view next) const {
    if (is_thinking() || (phase_ == Phase::opening && has_channels())) return true;
    if (phase_ == Phase::after_thought) return trimmed(next).empty();
    const CallRules& calls = rules_->calls;
    const auto has_begun = [&](const CallSyntax::Opening& opening) {
        return !held_.empty() && held_.find(opening.trigger) != std::string::npos;
    };
    return calls.mode != CallRules::Mode::loose &&
           (has_calls() || std::ranges::any_of(calls.openings, has_begun));
}

ReplyReader::Step ReplyReader::next_step(Scanner& text) const {
    switch (phase_) {
        case Phase::opening:
            return opening_step(text);
        case Phase::before_thought:
            text.take_space();
            return {Phase::thought};
        case Phase::thought:
            return thought_step(text);
        case Phase::after_thought:
            if (!rules_->has_constrained_content) {
                text.take_space();
                if (rules_->has_answer_tags && text.take(answer_open)) text.take_space();
            } else if (text.take("\n")) {
                text.take("\n");
            }
            return {Phase::answer};
        case Phase::ended:
            text.take_available([](char) { return true; });
            return {Phase::ended};
        default:
            return answer_step(text);
    }
}

ReplyReader::Step ReplyReader::opening_step(Scanner& text) const {
    for (const ThoughtSyntax& syntax : rules_->thoughts) {
        if (syntax == analysis_channel) {
            if (auto step = header_step(text)) return std::move(*step);
        } else {
            text.take_space();
            if (text.take(syntax.open)) return {Phase::before_thought, "", &syntax};
        }
        text.go_back(0);
    }
    return {Phase::answer};
}

// A header names a channel and perhaps a recipient, in either order.
std::optional<ReplyReader::Step> ReplyReader::header_step(Scanner& text) const {
    constexpr std::string_view header_end = "<|message|>";
    text.take_even_if_cut(next_message);
    text.take_space();
    if (!text.is_before("<|channel|>") && !text.is_before(function_recipient)) {
        if (!has_channels() || !text.at_end()) return std::nullopt;
        return Step{Phase::ended};
    }
    const std::size_t start = text.position();
    while (!text.at_end() && !text.is_before(header_end)) {
        if (text.position() > max_header_bytes) return std::nullopt;
        text.take_byte();
    }
    Scanner header(text.since(start));
    const bool is_analysis =
        text.since(start).find("<|channel|>analysis") != std::string_view::npos;
    if (!text.take(header_end)) return Step{Phase::ended};

    header.take_until({function_recipient});
    if (const Tool* tool =
            header.take(function_recipient) ? take_tool(header, rules_->calls) : nullptr) {
        if (rules_->calls.mode == CallRules::Mode::required)
            return Step{Phase::arguments, "", &analysis_channel, ParsedCall{tool}};
        const std::size_t body = text.position();
        if (auto arguments = take_object(text))
            return Step{Phase::after_call, "", &analysis_channel,
                        ParsedCall{tool, std::move(*arguments)}};
        text.go_back(body);
    }
    return Step{is_analysis ? Phase::before_thought : Phase::content, "", &analysis_channel};
}

ReplyReader::Step ReplyReader::thought_step(Scanner& text) const {
    const auto is_plain = [&](char byte) {
        return !is_space(byte) && byte != thought_->close.front();
    };
    if (!text.take_available(is_plain).empty()) return {Phase::thought, text.since(0)};
    const bool has_space = !text.take_space().empty();
    if (text.take(thought_->close)) return {has_channels() ? Phase::opening : Phase::after_thought};
    if (text.at_end()) return {Phase::thought};
    if (!has_space) text.take_byte();
    return {Phase::thought, text.since(0)};
}

ReplyReader::Step ReplyReader::answer_step(Scanner& text) const {
    const bool is_verbatim = phase_ == Phase::content && rules_->has_constrained_content;
    const bool may_call = !rules_->calls.tools.empty() && long_failures_ < max_long_failures;
    const bool has_tags = rules_->has_answer_tags && thought_ != nullptr;
    if (is_verbatim || (!may_call && !has_channels() && !has_tags))
        return {Phase::content, text.take_available([](char) { return true; })};
    if (has_channels() && (text.take(analysis_channel.close) || text.take(next_message)))
        return {Phase::opening};
    if (has_tags && text.take(answer_close)) return {Phase::content};
    if (auto step = may_call ? call_step(text) : std::nullopt) return std::move(*step);
    text.go_back(0);
    if (text.take_space().empty()) text.take_byte();
    return {.next = Phase::content,
            .text = text.since(0),
            .is_long_failure = text.furthest() > text.position() + long_failure_bytes};
}

std::optional<ReplyReader::Step> ReplyReader::call_step(Scanner& text) const {
    const CallRules& calls = rules_->calls;
    const Preceded preceded = phase_ == Phase::answer       ? Preceded::by_nothing
                              : phase_ == Phase::after_call ? Preceded::by_call
                                                            : Preceded::by_content;
    if (calls.mode == CallRules::Mode::required && calls.syntax.dialect == Dialect::json) {
        const Tool* tool = take_call_start(text, calls, preceded);
        return tool != nullptr
                   ? std::optional(Step{.next = Phase::arguments, .call = ParsedCall{tool}})
                   : std::nullopt;
    }
    if (auto call = take_call(text, calls, preceded))
        return Step{.next = Phase::after_call, .call = std::move(call)};
    text.go_back(0);
    if (phase_ == Phase::after_call && take_closer(text, calls)) return Step{Phase::after_call};
    return std::nullopt;
}

void ReplyReader::apply(Step step, ReplyDelta& delta) {
    (phase_ == Phase::thought ? delta.thought : delta.content) += step.text;
    phase_ = step.next;
    if (step.thought != nullptr) thought_ = step.thought;
    if (step.is_long_failure) ++long_failures_;
    if (step.call && (calls_ == 0 || rules_->calls.parallel))
        delta.calls.push_back({calls_++, step.call->tool->name, std::move(step.call->arguments)});
}

std::size_t ReplyReader::stream_arguments(std::string_view text, ReplyDelta& delta) {
    if (delta.calls.empty()) delta.calls.push_back({calls_ - 1});
    std::size_t used = 0;
    while (used < text.size() && phase_ == Phase::arguments) {
        const char byte = text[used++];
        if (depth_ == 0 && is_space(byte)) continue;
        delta.calls.back().arguments += byte;
        if (in_string_) {
            in_string_ = escaped_ || byte != '"';
            escaped_ = !escaped_ && byte == '\\';
            continue;
        }
        in_string_ = byte == '"';
        if (byte == '{') ++depth_;
        if (byte == '}' && --depth_ == 0) phase_ = Phase::ended;
    }
    return used;
}

}  // namespace coild::model
