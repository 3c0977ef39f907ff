#include "model/gguf/gguf_metadata.h"

#include <algorithm>
#include <cmath>

#include "model/io/error.h"

namespace coild::model {

const std::string& GgufMetadata::text(const std::string& key) const {
    if (!has(key) || values.at(key).texts.size() != 1) refuse(key, "it must be a string");
    return values.at(key).texts[0];
}

double GgufMetadata::number(const std::string& key) const {
    if (!has(key) || values.at(key).numbers.size() != 1 ||
        !std::isfinite(values.at(key).numbers[0])) {
        refuse(key, "it must be a number");
    }
    return values.at(key).numbers[0];
}

std::int64_t GgufMetadata::integer(const std::string& key, std::int64_t min,
                                   std::int64_t max) const {
    const double value = number(key);
    if (value < static_cast<double>(min) || value > static_cast<double>(max) ||
        value != std::floor(value)) {
        refuse(key, fmt::format("it must be a whole number from {} to {}", min, with_commas(max)));
    }
    return static_cast<std::int64_t>(value);
}

bool GgufMetadata::flag(const std::string& key, bool if_left_out) const {
    return has(key) ? integer(key, 0, 1) == 1 : if_left_out;
}

const std::vector<std::string>& GgufMetadata::texts(const std::string& key) const {
    if (!has(key) || !values.at(key).numbers.empty()) refuse(key, "it must be a list of strings");
    return values.at(key).texts;
}

const std::vector<double>& GgufMetadata::numbers(const std::string& key, std::size_t count) const {
    if (!has(key) || values.at(key).numbers.size() != count ||
        std::ranges::any_of(values.at(key).numbers, [](double x) { return std::isnan(x); })) {
        refuse(key, fmt::format("it must be a list of {} numbers", with_commas(count)));
    }
    return values.at(key).numbers;
}

void GgufMetadata::refuse(const std::string& key, std::string_view reason) const {
    std::string shown = "missing";
    if (has(key)) {
        const auto& [own_numbers, own_texts] = values.at(key);
        shown = own_numbers.size() == 1 ? fmt::format("{}", own_numbers[0])
                : own_texts.size() == 1
                    ? '"' + printable(own_texts[0]) + '"'
                    : "a list of " + with_commas(own_numbers.size() + own_texts.size());
    }
    fail("{}: {} is {}; {}.", origin, printable(key), shown, reason);
}

}  // namespace coild::model
