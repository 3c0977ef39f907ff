#include "model/io/json.h"

#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "model/io/error.h"
#include "model/io/text.h"

namespace coild::model {
namespace {

/// Builds the tree from the parser's events. The library's own builders have no limit on depth,
/// and they take quadratic time on an object with many keys.
class JsonTreeBuilder final : public Json::json_sax_t {
public:
    JsonTreeBuilder(const std::string& name, std::uint32_t max_depth, const JsonOptions& options)
        : name_(name), max_depth_(max_depth), options_(options) {}

    Json take_root() { return std::move(open_.front().front()); }

    bool null() override { return add(nullptr); }
    bool boolean(bool value) override { return add(value); }
    bool number_integer(std::int64_t value) override { return add(value); }
    bool number_unsigned(std::uint64_t value) override { return add(value); }
    bool number_float(double value, const std::string& /*text*/) override { return add(value); }
    bool string(std::string& value) override { return add(value); }
    bool binary(Json::binary_t& /*value*/) override { return false; }
    bool start_object(std::size_t /*size*/) override { return open({.in_list = false}); }
    bool start_array(std::size_t /*size*/) override { return open({.in_list = true}); }
    bool end_object() override { return add(object_of(close())); }
    bool end_array() override { return add(close()); }

    bool key(std::string& text) override {
        path_.back().key = text;
        return true;
    }

    bool parse_error(std::size_t bytes_read, const std::string& /*token*/,
                     const Json::exception& error) override {
        const bool overflows = dynamic_cast<const Json::out_of_range*>(&error) != nullptr;
        const std::string_view what = error.what();  // It starts with "[json.exception.NAME] ".
        throw JsonError(overflows ? JsonError::Kind::number_range : JsonError::Kind::syntax,
                        fmt::format("{} is not valid JSON: {}.", name_,
                                    printable(what.substr(what.find(' ') + 1))),
                        bytes_read - 1);
    }

private:
    bool add(Json value) {
        if (!path_.empty()) {
            const bool consumed = options_.consume && options_.consume(path_, value);
            ++path_.back().index;
            if (consumed) return true;
            if (!path_.back().in_list) open_.back().emplace_back(path_.back().key);
        }
        open_.back().push_back(std::move(value));
        return true;
    }

    bool open(JsonStep step) {
        if (path_.size() == max_depth_) {
            throw JsonError(
                JsonError::Kind::too_deep,
                fmt::format("{} nests deeper than the limit of {} levels.", name_, max_depth_));
        }
        path_.push_back(std::move(step));
        open_.emplace_back();
        return true;
    }

    Json::array_t close() {
        Json::array_t items = std::move(open_.back());
        open_.pop_back();
        path_.pop_back();
        return items;
    }

    Json::object_t object_of(Json::array_t items) const {
        const auto key_at = [&](std::size_t at) -> const std::string& {
            return items[at].get_ref<const std::string&>();
        };
        std::map<std::string_view, Json*> values;
        for (std::size_t at = 0; at < items.size(); at += 2) values[key_at(at)] = &items[at + 1];

        Json::object_t members;
        members.reserve(values.size());
        if (options_.sort_keys) {
            for (const auto& [key, value] : values) members.emplace_back(key, std::move(*value));
            return members;
        }
        for (std::size_t at = 0; at < items.size(); at += 2) {
            if (Json* value = std::exchange(values[key_at(at)], nullptr))
                members.emplace_back(key_at(at), std::move(*value));
        }
        return members;
    }

    const std::string& name_;
    std::uint32_t max_depth_;
    const JsonOptions& options_;
    std::vector<JsonStep> path_;

    /// The first list receives the root. Each further one has the items so far of a list or object
    /// that is still open. For an object, keys and values alternate.
    std::vector<Json::array_t> open_ = std::vector<Json::array_t>(1);
};

}  // namespace

Json parse_json(std::string_view text, const std::string& name, JsonLimits limits,
                const JsonOptions& options) {
    if (text.size() > limits.max_bytes) {
        throw JsonError(JsonError::Kind::too_long,
                        fmt::format("{} has {} bytes; the limit is {}.", name,
                                    with_commas(text.size()), with_commas(limits.max_bytes)));
    }
    // The parser would take a zero byte for the end of the text and ignore what follows.
    if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
        throw JsonError(
            JsonError::Kind::syntax,
            fmt::format("{} is not valid JSON: byte {} is zero.", name, with_commas(zero)), zero);
    }
    JsonTreeBuilder builder(name, limits.max_depth, options);
    Json::sax_parse(text, &builder);
    return builder.take_root();
}

bool is_json(std::string_view text) {
    // The parser skips a byte order mark, and takes a zero byte for the end of the text.
    return without_bom(text) == text && text.find('\0') == std::string_view::npos &&
           Json::accept(text);
}

std::string dump_json(const Json& value, bool ascii_only) {
    return value.dump(-1, ' ', ascii_only, Json::error_handler_t::replace);
}

std::string json_string(std::string_view text, bool ascii_only) {
    return dump_json(text, ascii_only);
}

}  // namespace coild::model
