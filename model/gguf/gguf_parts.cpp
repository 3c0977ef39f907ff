#include "model/gguf/gguf_parts.h"

#include <fmt/format.h>

#include <charconv>
#include <cstdint>
#include <optional>

namespace coild::model {
namespace {

struct GgufPartName {
    std::string stem;
    std::uint32_t number = 0, count = 0;

    std::string text() const { return fmt::format("{}-{:05}-of-{:05}.gguf", stem, number, count); }
};

std::optional<GgufPartName> parse_part_name(const std::string& name) {
    constexpr std::string_view example = "-00001-of-00003.gguf";
    if (name.size() < example.size()) return std::nullopt;
    GgufPartName part{name.substr(0, name.size() - example.size())};
    const auto read = [&](std::string_view field, std::uint32_t& value) {
        const char* digits = &name[part.stem.size() + example.find(field)];
        std::from_chars(digits, digits + field.size(), value);
    };
    read("00001", part.number);
    read("00003", part.count);
    if (part.number == 0 || part.number > part.count || part.text() != name) return std::nullopt;
    return part;
}

}  // namespace

std::vector<std::string> gguf_parts(const std::string& name) {
    const std::optional<GgufPartName> given = parse_part_name(name);
    if (!given) return {name};
    std::vector<std::string> names;
    for (GgufPartName part{given->stem, 1, given->count}; part.number <= part.count; ++part.number)
        names.push_back(part.text());
    return names;
}

bool is_later_gguf_part(const std::string& name) {
    const std::optional<GgufPartName> part = parse_part_name(name);
    return part && part->number > 1;
}

}  // namespace coild::model
