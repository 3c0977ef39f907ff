// Parsing and writing JSON with nlohmann/json, for text that cannot be trusted.
#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace coild::model {

/// Objects keep the order of their keys, which matters to schemas and chat templates.
using Json = nlohmann::ordered_json;

struct JsonLimits {
    std::uint64_t max_bytes = 16 << 20;
    std::uint32_t max_depth = 64;  ///< This also bounds the recursion of code that walks the tree.
};

struct JsonError : std::runtime_error {
    enum class Kind { too_long, too_deep, syntax, number_range };

    JsonError(Kind reason, const std::string& message, std::size_t at = 0)
        : std::runtime_error(message), kind(reason), offset(at) {}

    Kind kind;
    std::size_t offset;  ///< For a syntax error, the offset of the wrong byte.
};

/// One step on the way from the root to a value: a key of an object, or an index of a list.
struct JsonStep {
    bool in_list = false;
    std::string key;
    std::size_t index = 0;
};

struct JsonOptions {
    bool sort_keys = false;

    /// Sees each value but the root as soon as it is parsed. If it returns true, the value is left
    /// out of the tree.
    std::function<bool(std::span<const JsonStep> path, const Json& value)> consume;
};

/// Throws a JsonError whose message starts with `name`. If a key is repeated, its last value
/// counts.
Json parse_json(std::string_view text, const std::string& name, JsonLimits limits = {},
                const JsonOptions& options = {});

/// Whether all of `text` is one JSON value, which may therefore be copied into other JSON.
bool is_json(std::string_view text);

/// Writes JSON without white space. Bytes that are not UTF-8 become U+FFFD.
std::string dump_json(const Json& value, bool ascii_only = false);

/// Returns `text` as a JSON string, with its quotes.
std::string json_string(std::string_view text, bool ascii_only = false);

}  // namespace coild::model
