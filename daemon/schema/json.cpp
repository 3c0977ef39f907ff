#include "daemon/schema/json.h"

#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

namespace coild::daemon {
namespace {

void replace_all(std::string& text, std::string_view from, std::string_view to) {
    std::string replaced;
    std::size_t begin = 0;
    for (std::size_t at = 0; (at = text.find(from, begin)) != text.npos; begin = at + from.size())
        replaced.append(text, begin, at - begin).append(to);
    if (begin > 0) text = std::move(replaced.append(text, begin));
}

}  // namespace

const Json& member_of(const Json& value, std::string_view name) {
    static const Json null;
    const auto found = value.find(name);
    return found == value.end() ? null : *found;
}

Json reserved_object(std::size_t members) {
    Json object(Json::value_t::object);
    object.get_ref<Json::object_t&>().reserve(members);
    return object;
}

double as_decimal(float value) {
    std::array<char, 32> digits;
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    double decimal = 0;
    std::from_chars(digits.data(), end, decimal);
    return decimal;
}

std::string to_line(const Json& value) {
    std::string line = value.dump(-1, ' ', false, Json::error_handler_t::replace);
    // JSON allows these characters in a string, but some readers end a line at them.
    replace_all(line, "\u0085", "\\u0085");
    replace_all(line, "\u2028", "\\u2028");
    replace_all(line, "\u2029", "\\u2029");
    return line;
}

}  // namespace coild::daemon
