#include "pipe/spellings.h"

#include <algorithm>
#include <span>
#include <string>

#include "kernels/pages.h"
#include "model/constraint/automaton.h"

namespace coild::pipe {
namespace {

std::uint32_t summarise(std::string_view text) {
    using model::Automaton;
    const auto byte = [&](std::size_t i) {
        return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
    };
    static_assert(Automaton::max_plain_run < 255);
    const auto size_if = [&](std::size_t from, bool (*kind)(unsigned char)) {
        const bool holds = !text.empty() && text.size() < 255 &&
                           std::ranges::all_of(text.substr(std::min(from, text.size())), kind);
        return holds ? static_cast<std::uint32_t>(text.size()) : 255;
    };
    return byte(0) | byte(1) << 8 | size_if(0, Automaton::is_plain) << 16 |
           size_if(2, Automaton::is_lower) << 24;
}

}  // namespace

std::vector<std::byte> spell_tokens(const model::Tokenizer& tokenizer) {
    std::vector<kernels::Spelling> spellings;
    spellings.reserve(tokenizer.size() + 1);
    std::string all_text;
    for (model::Token token = 0; spellings.size() < tokenizer.size(); token++) {
        const std::string_view text = tokenizer.is_special(token) ? "" : tokenizer.bytes(token);
        spellings.push_back({static_cast<std::uint32_t>(all_text.size()), summarise(text)});
        all_text += text;
    }
    spellings.push_back({static_cast<std::uint32_t>(all_text.size()), 0});

    const std::span table = std::as_bytes(std::span(spellings));
    std::vector<std::byte> bytes(table.size() + all_text.size());
    std::ranges::copy(std::as_bytes(std::span(all_text)),
                      std::ranges::copy(table, bytes.data()).out);
    return bytes;
}

}  // namespace coild::pipe
