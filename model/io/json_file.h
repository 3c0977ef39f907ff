// Reading a JSON file, with errors that name the file, the place in it and the wrong value.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/io/json.h"

namespace coild::model {

class JsonFile;

/// A place in a JsonFile, which must outlive it. Asking for a type that is not there throws an
/// error that names the file, the place and the value. A null counts as missing.
class JsonValue {
public:
    /// Whether there is a value here.
    explicit operator bool() const;

    /// Every member of a missing object is missing too. `key` must outlive the result.
    JsonValue operator[](const char* key) const;

    /// Whether the file has a null here, rather than leaving the member out.
    bool is_null() const;
    bool is_text() const;
    bool is_list() const;

    /// Whether the value is missing, false, or an empty list or object.
    bool is_off() const;
    bool equals(double number) const;

    const std::string& text() const;
    std::int64_t integer(std::int64_t min, std::int64_t max) const;
    double number(double min, double max) const;
    bool flag(bool if_missing) const;
    std::vector<JsonValue> items() const;
    std::vector<std::pair<std::string_view, JsonValue>> members() const;

    /// Throws "<file>: <place> is <value>; <reason>."
    [[noreturn]] void refuse(std::string_view reason) const;

private:
    friend class JsonFile;
    JsonValue(const JsonFile* file, const Json* value, const char* missing_key = nullptr)
        : file_(file), value_(value), missing_key_(missing_key) {}

    const JsonFile* file_;
    const Json* value_;  ///< If `missing_key_` is set, this is the object that lacks it.
    const char* missing_key_;
};

/// A list or object that is too long to keep in the tree. Its entries are visited one at a time
/// while the file is parsed, and the tree has it as empty. In a list, `key` is empty.
struct JsonStream {
    std::vector<std::string_view> keys;  ///< The way to it from the root, such as model, vocab.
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

    JsonValue root() const { return {this, root_.get()}; }
    JsonValue operator[](const char* key) const { return root()[key]; }

private:
    friend class JsonValue;

    /// Returns the path to `value`, such as "model.merges[3]".
    std::string place_of(const Json* value) const;

    std::string name_;
    std::unique_ptr<Json> root_;

    // While a stream is being visited, these are the current entry and the path to it. Afterwards
    // the entry is the root.
    const Json* entry_ = nullptr;
    std::span<const JsonStep> entry_path_;
};

}  // namespace coild::model
