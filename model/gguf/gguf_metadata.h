// The keys and values in a GGUF file's header.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace coild::model {

/// One value or a list of them. A flag is the number 0 or 1.
struct GgufValue {
    std::vector<double> numbers;
    std::vector<std::string> texts;
};

/// Asking for a value that is missing or of another type throws an error that names its key.
struct GgufMetadata {
    std::string origin;
    std::map<std::string, GgufValue> values;

    bool has(const std::string& key) const { return values.contains(key); }
    const std::string& text(const std::string& key) const;
    double number(const std::string& key) const;
    std::int64_t integer(const std::string& key, std::int64_t min, std::int64_t max) const;
    bool flag(const std::string& key, bool if_left_out) const;
    const std::vector<std::string>& texts(const std::string& key) const;
    const std::vector<double>& numbers(const std::string& key, std::size_t count) const;

    /// Throws "<file>: <key> is <value>; <reason>."
    [[noreturn]] void refuse(const std::string& key, std::string_view reason) const;
};

}  // namespace coild::model
