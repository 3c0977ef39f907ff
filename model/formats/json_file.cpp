#include "model/formats/json_file.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "model/error.h"
#include "model/formats/file.h"

namespace coild::model {
namespace {

bool nests_deeper_than(std::string_view text, std::int64_t max_depth) {
    std::int64_t depth = 0;
    bool in_string = false;
    for (std::size_t at = 0; at < text.size() && depth <= max_depth; ++at) {
        const char byte = text[at];
        if (byte == '"') {
            in_string = !in_string;
        } else if (in_string) {
            if (byte == '\\') ++at;
        } else if (byte == '[' || byte == '{') {
            ++depth;
        } else if (byte == ']' || byte == '}') {
            --depth;
        }
    }
    return depth > max_depth;
}

// Searching for a value's place only when it is wrong keeps the reading of good files cheap.
std::optional<std::string> place_of(const nlohmann::json* value, const nlohmann::json& within) {
    if (value == &within) return "";
    if (!within.is_structured()) return std::nullopt;
    for (const auto& member : within.items()) {
        if (const auto rest = place_of(value, member.value())) {
            return (within.is_array() ? "[" + member.key() + "]" : "." + member.key()) + *rest;
        }
    }
    return std::nullopt;
}

}  // namespace

nlohmann::json parse_json(std::string_view text, const std::string& name, JsonLimits limits) {
    if (text.size() > limits.max_bytes) {
        fail("{} has {} bytes; the limit is {}.", name, with_commas(text.size()),
             with_commas(limits.max_bytes));
    }
    if (nests_deeper_than(text, limits.max_depth)) {
        fail("{} nests deeper than the limit of {} levels.", name, limits.max_depth);
    }
    // The parser would take a zero byte for the end of the text and ignore what follows.
    if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
        fail("{} is not valid JSON: byte {} is zero.", name, with_commas(zero));
    }
    try {
        return nlohmann::json::parse(without_bom(text));
    } catch (const nlohmann::json::exception& error) {
        const std::string_view what = error.what();  // It starts with "[json.exception.NAME] ".
        fail("{} is not valid JSON: {}.", name, printable(what.substr(what.find(' ') + 1)));
    }
}

JsonValue::operator bool() const {
    return missing_key_ == nullptr && !value_->is_null();
}

JsonValue JsonValue::operator[](const char* key) const {
    if (!*this) return *this;
    if (!value_->is_object()) refuse("it must be an object");
    const auto found = value_->find(key);
    return found == value_->end() ? JsonValue(file_, value_, key) : JsonValue(file_, &*found);
}

bool JsonValue::is_text() const {
    return *this && value_->is_string();
}

bool JsonValue::is_list() const {
    return *this && value_->is_array();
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

bool JsonValue::flag(bool if_left_out) const {
    if (!*this) return if_left_out;
    if (!value_->is_boolean()) refuse("it must be true or false");
    return value_->get<bool>();
}

std::vector<JsonValue> JsonValue::items() const {
    if (!is_list()) refuse("it must be a list");
    std::vector<JsonValue> items;
    items.reserve(value_->size());
    for (const auto& item : value_->get_ref<const nlohmann::json::array_t&>()) {
        items.push_back({file_, &item});
    }
    return items;
}

std::vector<std::pair<std::string_view, JsonValue>> JsonValue::members() const {
    if (!*this || !value_->is_object()) refuse("it must be an object");
    std::vector<std::pair<std::string_view, JsonValue>> members;
    members.reserve(value_->size());
    for (const auto& [key, value] : value_->get_ref<const nlohmann::json::object_t&>()) {
        members.emplace_back(key, JsonValue(file_, &value));
    }
    return members;
}

void JsonValue::refuse(std::string_view reason) const {
    std::string place = place_of(value_, *file_->root_).value_or("");
    if (missing_key_ != nullptr) place += fmt::format(".{}", missing_key_);
    if (place.starts_with('.')) place.erase(0, 1);
    fail("{}: {} is {}; {}.", file_->name_, place.empty() ? "the content" : printable(place),
         missing_key_ != nullptr ? "missing" : printable(value_->dump()), reason);
}

JsonFile::JsonFile(const std::filesystem::path& path, JsonLimits limits)
    : JsonFile(read_text_file(path, limits.max_bytes), path.string(), limits) {}

JsonFile::JsonFile(std::string_view text, std::string name, JsonLimits limits)
    : name_(std::move(name)),
      root_(std::make_unique<nlohmann::json>(parse_json(text, name_, limits))) {}

JsonFile::~JsonFile() = default;

JsonFile JsonFile::if_present(const std::filesystem::path& path) {
    if (std::filesystem::exists(path)) return JsonFile(path);
    return {"{}", path.string()};
}

}  // namespace coild::model
