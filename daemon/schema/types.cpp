#include "daemon/schema/types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

namespace coild::daemon::types {
namespace {

/// Every whole number up to this is exact as a double.
constexpr double max_exact = 0x1p53;

std::optional<std::int64_t> whole_number(const Json& value) {
    if (value.is_number_unsigned()) {
        const auto whole = value.get<std::uint64_t>();
        if (std::in_range<std::int64_t>(whole)) return static_cast<std::int64_t>(whole);
    } else if (value.is_number_integer()) {
        return value.get<std::int64_t>();
    } else if (value.is_number_float()) {
        const auto real = value.get<double>();
        if (std::abs(real) <= max_exact && real == std::floor(real))
            return static_cast<std::int64_t>(real);
    }
    return std::nullopt;
}

std::optional<double> bytes_in(std::string text) {
    std::erase(text, ' ');
    for (char& letter : text)
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    double amount = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
    if (error != std::errc{}) return std::nullopt;
    std::string_view unit = std::string_view(text).substr(end - text.data());
    if (unit.empty() || unit == "b") return amount;
    const std::size_t prefix = std::string_view("kmgt").find(unit.front());
    unit.remove_prefix(1);
    if (prefix == std::string_view::npos || !(unit.empty() || unit == "ib" || unit == "b"))
        return std::nullopt;
    return amount * std::pow(unit == "b" ? 1000 : 1024, prefix + 1);
}

std::string string_within(const Json& value, std::size_t max_bytes) {
    if (!value.is_string() || value.get_ref<const std::string&>().size() > max_bytes) reject(value);
    return value.get<std::string>();
}

}  // namespace

Type<bool> boolean() {
    return {"true or false", Notation::flag,
            [](const Json& value) {
                if (!value.is_boolean()) reject(value);
                return value.get<bool>();
            },
            R"({"type":"boolean"})"};
}

Type<std::int64_t> integer(std::int64_t min, std::int64_t max) {
    return {fmt::format("a whole number from {} to {}", min, max), Notation::json,
            [=](const Json& value) {
                const auto whole = whole_number(value);
                if (!whole || *whole < min || *whole > max) reject(value);
                return *whole;
            },
            fmt::format(R"({{"type":"integer","minimum":{},"maximum":{}}})", min, max)};
}

Type<double> number(double min, double max) {
    return {std::isinf(max) ? fmt::format("a number of at least {}", min)
                            : fmt::format("a number from {} to {}", min, max),
            Notation::json,
            [=](const Json& value) {
                if (!value.is_number()) reject(value);
                const auto real = value.get<double>();
                if (real < min || real > max) reject(value);
                return real;
            },
            fmt::format(R"({{"type":"number","minimum":{}{}}})", min,
                        std::isinf(max) ? "" : fmt::format(R"(,"maximum":{})", max))};
}

Type<std::uint64_t> size(std::uint64_t min) {
    return {fmt::format("a size such as 65536, 512M or 2G, of at least {} bytes", min),
            Notation::json,
            [=](const Json& value) {
                std::optional<double> bytes;
                if (value.is_string()) bytes = bytes_in(value.get<std::string>());
                if (value.is_number()) bytes = value.get<double>();
                if (!bytes || std::isnan(*bytes)) reject(value);
                if (*bytes < static_cast<double>(min) || *bytes > max_exact) reject(value);
                return static_cast<std::uint64_t>(*bytes);
            },
            fmt::format(R"({{"type":["number","string"],"minimum":{},"pattern":"{}"}})", min,
                        "^ *[0-9.][0-9.eE+-]* *([kKmMgGtT][iI]?)?[bB]? *$")};
}

Type<std::string> text() {
    return {"a string", Notation::text,
            [](const Json& value) { return string_within(value, std::string::npos); },
            R"({"type":"string"})"};
}

Type<std::string> text(std::size_t max_bytes) {
    return {fmt::format("a string of at most {} bytes", max_bytes), Notation::text,
            [=](const Json& value) { return string_within(value, max_bytes); },
            fmt::format(R"({{"type":"string","maxLength":{}}})", max_bytes)};
}

Type<std::string> path() {
    return {"a path", Notation::text,
            [](const Json& value) {
                std::string name = string_within(value, PATH_MAX - 1);
                if (name.find('\0') != std::string::npos) reject(value);
                return name;
            },
            text().schema};
}

Type<std::string> one_of(const std::vector<std::string>& names) {
    return {fmt::format("one of {}", fmt::join(names, ", ")), Notation::text,
            [names](const Json& value) {
                std::string name = string_within(value, std::string::npos);
                if (std::find(names.begin(), names.end(), name) == names.end()) reject(value);
                return name;
            },
            fmt::format(R"({{"enum":["{}"]}})", fmt::join(names, R"(",")"))};
}

Type<std::vector<std::string>> texts(std::size_t max_items, std::size_t max_bytes) {
    return {
        fmt::format("up to {} strings of 1 to {} bytes each", max_items, max_bytes),
        Notation::texts,
        [=](const Json& value) {
            std::vector<std::string> list;
            for_each_item(value, max_items, [&](const Json& item) {
                list.push_back(string_within(item, max_bytes));
                if (list.back().empty()) reject(item);
            });
            return list;
        },
        list_schema(fmt::format(R"({{"type":"string","minLength":1,"maxLength":{}}})", max_bytes),
                    max_items)};
}

std::string list_schema(std::string_view item, std::size_t max_items) {
    return fmt::format(R"({{"anyOf":[{0},{{"type":"array","items":{0},"maxItems":{1}}}]}})", item,
                       max_items);
}

void for_each_item(const Json& value, std::size_t max_items,
                   const std::function<void(const Json&)>& read) {
    if (!value.is_array()) return read(value);
    if (value.size() > max_items) reject(value);
    for (const Json& item : value) read(item);
}

}  // namespace coild::daemon::types
