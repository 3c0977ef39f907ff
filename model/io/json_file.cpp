#include "model/io/json_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "model/io/error.h"
#include "model/io/file.h"

namespace coild::model {
namespace {

// Values do not store their paths. One is searched for only when an error needs it.
std::optional<std::string> path_to(const Json* value, const Json& within) {
    if (value == &within) return "";
    if (!within.is_structured()) return std::nullopt;
    for (const auto& member : within.items()) {
        if (const auto rest = path_to(value, member.value())) {
            return (within.is_array() ? "[" + member.key() + "]" : "." + member.key()) + *rest;
        }
    }
    return std::nullopt;
}

}  // namespace

JsonValue::operator bool() const {
    return missing_key_ == nullptr && !value_->is_null();
}

JsonValue JsonValue::operator[](const char* key) const {
    if (!*this) return *this;
    if (!value_->is_object()) refuse("it must be an object");
    const auto& sorted = value_->get_ref<const Json::object_t&>();
    const auto found = std::partition_point(sorted.begin(), sorted.end(),
                                            [&](const auto& member) { return member.first < key; });
    if (found == sorted.end() || found->first != key) return {file_, value_, key};
    return {file_, &found->second};
}

bool JsonValue::is_null() const {
    return missing_key_ == nullptr && value_->is_null();
}

bool JsonValue::is_text() const {
    return *this && value_->is_string();
}

bool JsonValue::is_list() const {
    return *this && value_->is_array();
}

bool JsonValue::is_off() const {
    return !*this || value_->empty() || (value_->is_boolean() && !value_->get<bool>());
}

bool JsonValue::equals(double number) const {
    return *this && value_->is_number() && value_->get<double>() == number;
}

const std::string& JsonValue::text() const {
    if (!is_text()) refuse("it must be a string");
    return value_->get_ref<const std::string&>();
}

std::int64_t JsonValue::integer(std::int64_t min, std::int64_t max) const {
    if (*this && value_->is_number_integer()) {
        const auto value = value_->get<std::int64_t>();
        const bool wrapped = value_->is_number_unsigned() && value < 0;
        if (!wrapped && value >= min && value <= max) return value;
    }
    refuse(fmt::format("it must be a whole number from {} to {}", min, with_commas(max)));
}

double JsonValue::number(double min, double max) const {
    if (*this && value_->is_number()) {
        const auto value = value_->get<double>();
        if (value >= min && value <= max) return value;
    }
    refuse(fmt::format("it must be a number from {} to {}", min, max));
}

bool JsonValue::flag(bool if_missing) const {
    if (!*this) return if_missing;
    if (!value_->is_boolean()) refuse("it must be true or false");
    return value_->get<bool>();
}

std::vector<JsonValue> JsonValue::items() const {
    if (!is_list()) refuse("it must be a list");
    std::vector<JsonValue> items;
    items.reserve(value_->size());
    for (const auto& item : value_->get_ref<const Json::array_t&>()) {
        items.push_back({file_, &item});
    }
    return items;
}

std::vector<std::pair<std::string_view, JsonValue>> JsonValue::members() const {
    if (!*this || !value_->is_object()) refuse("it must be an object");
    std::vector<std::pair<std::string_view, JsonValue>> members;
    members.reserve(value_->size());
    for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
        members.emplace_back(key, JsonValue(file_, &value));
    }
    return members;
}

void JsonValue::refuse(std::string_view reason) const {
    std::string place = file_->place_of(value_);
    if (missing_key_ != nullptr) place += fmt::format(".{}", missing_key_);
    if (place.starts_with('.')) place.erase(0, 1);
    fail("{}: {} is {}; {}.", file_->name_, place.empty() ? "the content" : printable(place),
         missing_key_ != nullptr ? "missing" : printable(dump_json(*value_)), reason);
}

JsonFile::JsonFile(const std::filesystem::path& path, JsonLimits limits)
    : JsonFile(read_text_file(path, limits.max_bytes), path.string(), limits) {}

JsonFile::JsonFile(std::string_view text, std::string name, JsonLimits limits,
                   std::span<const JsonStream> streams)
    : name_(std::move(name)) {
    const auto visit_entry = [&](std::span<const JsonStep> path, const Json& value) {
        for (const JsonStream& stream : streams) {
            if (!std::ranges::equal(stream.keys, path.first(path.size() - 1), {}, {},
                                    &JsonStep::key))
                continue;
            entry_ = &value;
            entry_path_ = path;
            stream.visit(path.back().key, {this, &value});
            return true;
        }
        return false;
    };
    root_ = std::make_unique<Json>(
        parse_json(text, name_, limits, {.sort_keys = true, .consume = visit_entry}));
    entry_ = root_.get();
    entry_path_ = {};
}

JsonFile::~JsonFile() = default;

std::string JsonFile::place_of(const Json* value) const {
    std::string place;
    for (const JsonStep& step : entry_path_)
        place += step.in_list ? fmt::format("[{}]", step.index) : "." + step.key;
    return place + path_to(value, *entry_).value_or("");
}

}  // namespace coild::model
