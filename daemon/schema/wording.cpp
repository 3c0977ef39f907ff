#include "daemon/schema/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <vector>

namespace coild::daemon {
namespace {

constexpr std::size_t max_quoted_bytes = 120;

/// Levenshtein's distance.
std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i) {
            const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
            diagonal = row[i];
            row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::string quote(std::string_view text) {
    std::string shown(text.substr(0, max_quoted_bytes));
    if (shown.size() < text.size()) shown += "...";
    const std::string json = Json(shown).dump(-1, ' ', false, Json::error_handler_t::replace);
    // JSON leaves the controls from U+007F to U+009F as they are, and a terminal may act on them.
    std::string quoted;
    for (std::size_t at = 0; at < json.size(); ++at) {
        const bool is_pair = json[at] == '\xC2' && static_cast<unsigned char>(json[at + 1]) < 0xA0;
        if (is_pair || json[at] == '\x7F')
            quoted +=
                fmt::format("\\u{:04x}", static_cast<unsigned char>(json[is_pair ? ++at : at]));
        else
            quoted += json[at];
    }
    return quoted;
}

std::string describe(const Json& value) {
    if (value.is_string()) {
        const auto& text = value.get_ref<const std::string&>();
        if (text.size() > max_quoted_bytes) return fmt::format("a string of {} bytes", text.size());
        return quote(text);
    }
    if (value.is_array()) return fmt::format("a list of {}", value.size());
    if (value.is_object()) return fmt::format("an object of {}", value.size());
    return value.dump();
}

std::string suggest(std::string_view word, std::span<const std::string_view> names) {
    if (word.size() > max_quoted_bytes) return "";
    std::string_view nearest;
    std::size_t least = std::max<std::size_t>(2, word.size() / 3) + 1;
    for (const std::string_view name : names) {
        const std::size_t distance = edit_distance(word, name);
        if (distance >= least) continue;
        least = distance;
        nearest = name;
    }
    return nearest.empty() ? "" : fmt::format(" Did you mean \"{}\"?", nearest);
}

std::string not_both(std::string_view first, std::string_view second) {
    return fmt::format(R"(Give either "{}" or "{}", not both.)", first, second);
}

}  // namespace coild::daemon
