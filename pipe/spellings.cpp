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
    const auto size = static_cast<std::uint32_t>(std::min<std::size_t>(text.size(), 255));
    static_assert(Automaton::max_plain_run < 255);
    const bool plain = size != 0 && std::ranges::all_of(text, Automaton::is_plain);
    return byte(0) | byte(1) << 8 | (plain ? size : 255) << 16 | size << 24;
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
