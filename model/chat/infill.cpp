#include "model/chat/infill.h"

#include <array>

namespace coild::model {
namespace {

/// Qwen's and CodeGemma's, StarCoder's and Granite's, DeepSeek's, Code Llama's, and Codestral's.
constexpr std::array<std::string_view, 3> infill_markers[]{
    {"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"},
    {"<fim_prefix>", "<fim_suffix>", "<fim_middle>"},
    {"<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"},
    {" <PRE>", " <SUF>", " <MID>"},
    {"[PREFIX]", "[SUFFIX]", ""}};

constexpr std::string_view infill_ends[]{"<|endoftext|>",      "<|fim_pad|>",   "<|file_sep|>",
                                         "<|file_separator|>", "<|repo_name|>", "<fim_pad>",
                                         "<file_sep>",         " <EOT>"};

}  // namespace

std::vector<Token> Infill::encode(std::string_view prefix, std::string_view suffix,
                                  const Tokenizer& tokenizer) const {
    std::vector<Token> tokens = tokenizer.encode_prompt("");
    const auto add = [&](Token marker, std::string_view text) {
        tokens.push_back(marker);
        std::ranges::copy(tokenizer.encode(MarkedText(text, true), tokenizer.special_tokens()),
                          std::back_inserter(tokens));
    };
    if (before_middle) add(before_prefix, prefix);
    add(before_suffix, suffix);
    before_middle ? add(*before_middle, "") : add(before_prefix, prefix);
    return tokens;
}

std::optional<Infill> find_infill(const Tokenizer& tokenizer) {
    for (const auto& [prefix, suffix, middle] : infill_markers) {
        const auto first = tokenizer.find_added(prefix), second = tokenizer.find_added(suffix),
                   third = tokenizer.find_added(middle);
        if (!first || !second || (!third && !middle.empty())) continue;
        Infill infill{*first, *second, third, {*first, *second}};
        for (const std::string_view end : infill_ends)
            if (const auto token = tokenizer.find_added(end)) infill.ends.push_back(*token);
        return infill;
    }
    return std::nullopt;
}

}  // namespace coild::model
