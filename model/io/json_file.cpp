#include "model/io/json_file.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "model/io/error.h"
#include "model/io/file.h"
#include "model/io/json_depth.h"

namespace coild::model {
namespace {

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

[[noreturn]] void fail_to_parse(const std::string& name, const std::exception& error) {
    const std::string_view what = error.what();  // It starts with "[json.exception.NAME] ".
    fail("{} is not valid JSON: {}.", name, printable(what.substr(what.find(' ') + 1)));
}

}  // namespace

/// Builds a file's tree from the parser's events, all but the entries of its streams.
class JsonFile::Builder final : public nlohmann::json::json_sax_t {
public:
    using Json = nlohmann::json;

    Builder(JsonFile& file, std::span<const JsonStream> streams) : file_(file), streams_(streams) {}

    /// Where a value is within the entry that a stream is visiting.
    std::string place_in_entry(const Json* value) const {
        const Level& level = levels_.back();
        return level.place +
               (level.value->is_array() ? fmt::format("[{}]", level.entries) : "." + level.key) +
               place_of(value, entry_).value_or("");
    }

    bool null() override { return add(nullptr); }
    bool boolean(bool value) override { return add(value); }
    bool number_integer(std::int64_t value) override { return add(value); }
    bool number_unsigned(std::uint64_t value) override { return add(value); }
    bool number_float(double value, const std::string& /*text*/) override { return add(value); }
    bool string(std::string& value) override { return add(value); }
    bool binary(Json::binary_t& /*value*/) override { return false; }
    bool start_object(std::size_t /*size*/) override { return open(Json::value_t::object); }
    bool start_array(std::size_t /*size*/) override { return open(Json::value_t::array); }
    bool end_object() override { return close(); }
    bool end_array() override { return close(); }
    bool key(std::string& text) override {
        levels_.back().key = text;
        return true;
    }
    bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                     const Json::exception& error) override {
        fail_to_parse(file_.name_, error);
    }

private:
    struct Level {
        Json* value;
        std::string place;
        const JsonStream* stream = nullptr;
        std::string key;
        std::size_t entries = 0;
    };

    Json& next_slot() {
        if (levels_.empty()) return *file_.root_;
        const Level& level = levels_.back();
        if (level.stream != nullptr) return entry_;
        return level.value->is_array() ? level.value->emplace_back() : (*level.value)[level.key];
    }

    bool add(Json value) {
        next_slot() = std::move(value);
        return finish_value();
    }

    bool open(Json::value_t type) {
        Level level{.value = &(next_slot() = type)};
        if (!levels_.empty()) {
            const Level& outer = levels_.back();
            const bool named = outer.value->is_object() && outer.stream == nullptr;
            const bool reachable = named && outer.place != no_place;
            level.place = !reachable            ? no_place
                          : levels_.size() == 1 ? outer.key
                                                : outer.place + "." + outer.key;
        }
        bool leads_to_stream = false;
        for (const JsonStream& stream : streams_) {
            if (stream.place == level.place) level.stream = &stream;
            leads_to_stream |= stream.place.starts_with(level.place);
        }
        // Or a long key would be copied for everything under it.
        if (!leads_to_stream) level.place = no_place;
        levels_.push_back(std::move(level));
        return true;
    }

    bool close() {
        levels_.pop_back();
        return finish_value();
    }

    bool finish_value() {
        if (levels_.empty() || levels_.back().stream == nullptr) return true;
        Level& level = levels_.back();
        level.stream->visit(level.key, file_.value_at(entry_));
        ++level.entries;
        return true;
    }

    static constexpr const char* no_place = "[]";

    JsonFile& file_;
    std::span<const JsonStream> streams_;
    std::vector<Level> levels_;
    Json entry_;
};

void check_json_limits(std::string_view text, const std::string& name, JsonLimits limits) {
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
}

nlohmann::json parse_json(std::string_view text, const std::string& name, JsonLimits limits) {
    check_json_limits(text, name, limits);
    try {
        return nlohmann::json::parse(without_bom(text));
    } catch (const nlohmann::json::exception& error) {
        fail_to_parse(name, error);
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
    std::string place = file_->builder_ != nullptr ? file_->builder_->place_in_entry(value_)
                                                   : place_of(value_, *file_->root_).value_or("");
    if (missing_key_ != nullptr) place += fmt::format(".{}", missing_key_);
    if (place.starts_with('.')) place.erase(0, 1);
    fail("{}: {} is {}; {}.", file_->name_, place.empty() ? "the content" : printable(place),
         missing_key_ != nullptr ? "missing" : printable(value_->dump()), reason);
}

JsonFile::JsonFile(const std::filesystem::path& path, JsonLimits limits)
    : JsonFile(read_text_file(path, limits.max_bytes), path.string(), limits) {}

JsonFile::JsonFile(std::string_view text, std::string name, JsonLimits limits,
                   std::span<const JsonStream> streams)
    : name_(std::move(name)), root_(std::make_unique<nlohmann::json>()) {
    check_json_limits(text, name_, limits);
    Builder builder(*this, streams);
    builder_ = &builder;
    nlohmann::json::sax_parse(without_bom(text), &builder);
    builder_ = nullptr;
}

JsonFile::~JsonFile() = default;

}  // namespace coild::model
