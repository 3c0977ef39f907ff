#include "model/constraint/ordered_json.h"

#include <nlohmann/json.hpp>
#include <set>

#include "model/error.h"
#include "model/formats/json_file.h"

namespace coild::model::constraints {
namespace {

class TreeBuilder final : public Json::json_sax_t {
public:
    explicit TreeBuilder(const std::string& name) : name_(name) {}

    Json root() { return std::move(open_.front().values.front()); }

    bool null() override { return add(nullptr); }
    bool boolean(bool value) override { return add(value); }
    bool number_integer(number_integer_t value) override { return add(value); }
    bool number_unsigned(number_unsigned_t value) override { return add(value); }
    bool number_float(number_float_t value, const string_t&) override { return add(value); }
    bool string(string_t& value) override { return add(std::move(value)); }
    bool binary(binary_t&) override { return false; }
    bool start_object(std::size_t size) override { return start_array(size); }
    bool end_array() override { return add(close().values); }

    bool start_array(std::size_t) override {
        open_.emplace_back();
        return true;
    }

    bool key(string_t& key) override {
        if (!open_.back().seen.insert(key).second)
            fail("{} has the key \"{}\" twice in one object. Remove one.", name_, printable(key));
        open_.back().keys.push_back(std::move(key));
        return true;
    }

    bool end_object() override {
        Container container = close();
        Json::object_t members;
        members.reserve(container.keys.size());
        for (std::size_t index = 0; index < container.keys.size(); ++index)
            members.emplace_back(std::move(container.keys[index]),
                                 std::move(container.values[index]));
        return add(std::move(members));
    }

    bool parse_error(std::size_t at, const std::string& token, const Json::exception&) override {
        fail("{} is not valid JSON: see byte {}, near \"{}\".", name_, at, printable(token));
    }

private:
    struct Container {
        Json::array_t values;
        std::vector<std::string> keys;
        std::set<std::string> seen;
    };

    bool add(Json value) {
        open_.back().values.push_back(std::move(value));
        return true;
    }

    Container close() {
        Container container = std::move(open_.back());
        open_.pop_back();
        return container;
    }

    const std::string& name_;
    std::vector<Container> open_ = std::vector<Container>(1);
};

}  // namespace

Json parse_ordered_json(std::string_view text, const std::string& name) {
    check_json_limits(text, name, {.max_depth = 128});
    TreeBuilder builder(name);
    Json::sax_parse(text, &builder);
    return builder.root();
}

}  // namespace coild::model::constraints
