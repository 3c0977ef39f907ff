// Reading JSON that someone else wrote: within limits, and with errors that say where and why.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace coild::model {

struct JsonLimits {
    std::uint64_t max_bytes = 16 << 20;
    std::uint32_t max_depth = 64;
};

/// Throws std::runtime_error, with a message that starts with `name`, if `text` passes a limit.
void check_json_limits(std::string_view text, const std::string& name, JsonLimits limits = {});

/// Checks the limits, then parses. Throws std::runtime_error with a message that starts with
/// `name`.
nlohmann::json parse_json(std::string_view text, const std::string& name, JsonLimits limits = {});

class JsonFile;

/// A place in a JsonFile, which must outlive it. Asking for a type that is not there throws an
/// error that names the file, the place and the value. A null counts as left out.
class JsonValue {
public:
    /// Whether there is a value here.
    explicit operator bool() const;

    /// Any member of an object that was left out is left out too. `key` must outlive the result.
    JsonValue operator[](const char* key) const;

    bool is_text() const;
    bool is_list() const;

    /// Whether it is left out, false, or an empty list or object.
    bool is_off() const;
    bool equals(double number) const;

    const std::string& text() const;
    std::int64_t integer(std::int64_t min, std::int64_t max) const;
    double number(double min, double max) const;
    bool flag(bool if_left_out) const;
    std::vector<JsonValue> items() const;
    std::vector<std::pair<std::string_view, JsonValue>> members() const;

    /// Throws "<file>: <place> is <value>; <reason>."
    [[noreturn]] void refuse(std::string_view reason) const;

private:
    friend class JsonFile;
    JsonValue(const JsonFile* file, const nlohmann::json* value, const char* missing_key = nullptr)
        : file_(file), value_(value), missing_key_(missing_key) {}

    const JsonFile* file_;
    const nlohmann::json* value_;  ///< With `missing_key_`, the object that lacks it.
    const char* missing_key_;
};

/// A list or object too long to keep as a tree. Its entries are handed over one at a time while the
/// file is parsed, and it is left empty. An entry of a list has no key.
struct JsonStream {
    std::string_view place;  ///< Such as "model.vocab", or empty for the root.
    std::function<void(std::string_view key, JsonValue entry)> visit;
};

class JsonFile {
public:
    explicit JsonFile(const std::filesystem::path& path, JsonLimits limits = {});
    JsonFile(std::string_view text, std::string name, JsonLimits limits = {},
             std::span<const JsonStream> streams = {});
    JsonFile(const JsonFile&) = delete;
    JsonFile& operator=(const JsonFile&) = delete;
    ~JsonFile();

    JsonValue root() const { return value_at(*root_); }
    JsonValue operator[](const char* key) const { return root()[key]; }

private:
    friend class JsonValue;
    class Builder;

    JsonValue value_at(const nlohmann::json& value) const { return {this, &value}; }

    std::string name_;
    std::unique_ptr<nlohmann::json> root_;
    const Builder* builder_ = nullptr;  ///< Set while the file is being parsed.
};

}  // namespace coild::model
