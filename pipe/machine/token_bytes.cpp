#include "pipe/machine/token_bytes.h"

#include <algorithm>
#include <span>
#include <string>

#include "kernels/abi/pages.h"
#include "model/chat/thought_syntax.h"
#include "model/constraint/automaton.h"

namespace coild::pipe {
namespace {

kernels::TokenBytes table_entry(std::string_view text, std::size_t start) {
    using model::Automaton;
    constexpr std::uint8_t no_size = 255;
    static_assert(Automaton::max_plain_run < no_size);
    if (text.empty()) return {static_cast<std::uint32_t>(start), 0, no_size, no_size};
    const auto size_if_all = [](std::string_view part, bool (*kind)(unsigned char)) {
        const bool holds = part.size() < no_size && std::ranges::all_of(part, kind);
        return static_cast<std::uint8_t>(holds ? part.size() : no_size);
    };
    const std::size_t spaces = text.size() > 1 && text[0] == ' ' ? 1 : 0;
    return {static_cast<std::uint32_t>(start),
            static_cast<std::uint16_t>(256 * spaces + static_cast<unsigned char>(text[spaces])),
            size_if_all(text, Automaton::is_plain),
            size_if_all(text.substr(spaces + 1), Automaton::is_lower)};
}

// Some tokenizers do not mark the token that ends a thought as special. It counts as special here,
// so that a spent budget forces that very token, and not other tokens with the same text.
std::string bytes_for_automata(const model::Tokenizer& tokenizer, model::Token token) {
    using model::Automaton;
    std::string text(tokenizer.bytes(token));
    for (char& byte : text)
        byte = static_cast<char>(std::min(static_cast<unsigned char>(byte), Automaton::stray_byte));
    const bool ends_thought =
        std::ranges::count(model::thought_syntaxes, text, &model::ThoughtSyntax::close) != 0;
    if (ends_thought || tokenizer.is_special(token))
        text.insert(0, 1, static_cast<char>(Automaton::special_byte));
    return text;
}

}  // namespace

std::vector<std::byte> token_bytes_table(const model::Tokenizer& tokenizer) {
    std::vector<kernels::TokenBytes> token_bytes;
    token_bytes.reserve(tokenizer.size() + 1);
    std::string all_text;
    for (model::Token token = 0; token_bytes.size() < tokenizer.size(); token++) {
        const std::string text = bytes_for_automata(tokenizer, token);
        token_bytes.push_back(table_entry(text, all_text.size()));
        all_text += text;
    }
    token_bytes.push_back(table_entry("", all_text.size()));

    const std::span table = std::as_bytes(std::span(token_bytes));
    std::vector<std::byte> bytes(table.size() + all_text.size());
    std::ranges::copy(std::as_bytes(std::span(all_text)),
                      std::ranges::copy(table, bytes.data()).out);
    return bytes;
}

}  // namespace coild::pipe
