// How models set their reasoning apart from their answers.
#pragma once

#include <array>
#include <string_view>

namespace coild::model {

struct ThoughtSyntax {
    std::string_view open, close;

    bool operator==(const ThoughtSyntax&) const = default;
};

inline constexpr ThoughtSyntax think_tags{"<think>", "</think>"};

/// Granite 3 puts the answer that follows a thought between these.
inline constexpr std::string_view answer_open = "<response>", answer_close = "</response>";

/// A reply of gpt-oss is a series of messages with headers. Reasoning is a message on this channel.
inline constexpr ThoughtSyntax analysis_channel{"<|channel|>analysis<|message|>", "<|end|>"};
inline constexpr std::string_view next_message = "<|start|>assistant";
inline constexpr std::string_view final_channel = "<|channel|>final<|message|>";

/// The last two are Gemma 4's and Mistral's.
inline constexpr std::array thought_syntaxes{analysis_channel, think_tags,
                                             ThoughtSyntax{"<|channel>thought", "<channel|>"},
                                             ThoughtSyntax{"[THINK]", "[/THINK]"}};

}  // namespace coild::model
