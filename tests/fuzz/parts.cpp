#include "tests/fuzz/parts.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace coild::tests {

std::map<std::string, InputPart> parts_of(std::string_view input) {
    const auto take_until = [](std::string_view& text, std::string_view mark) {
        const std::string_view taken = text.substr(0, text.find(mark));
        text.remove_prefix(std::min(text.size(), taken.size() + mark.size()));
        return taken;
    };
    std::map<std::string, InputPart> parts{{"", {std::string(take_until(input, "\n== "))}}};
    while (!input.empty()) {
        std::string_view text = take_until(input, "\n== ");
        std::string_view line = take_until(text, "\n");
        const std::string name(take_until(line, " +"));
        std::uint16_t filler_bytes = 0;
        std::from_chars(line.data(), line.data() + line.size(), filler_bytes);
        // As floats of any width, these bytes are small and finite.
        parts[name] = {std::string(text), std::string(filler_bytes, '<')};
    }
    return parts;
}

std::map<std::string, std::string> texts_of(std::string_view input) {
    std::map<std::string, std::string> texts;
    for (auto& [name, part] : parts_of(input)) texts[name] = std::move(part.text);
    return texts;
}

}  // namespace coild::tests
