#include "model/io/json_in_order.h"

#include <map>
#include <nlohmann/json.hpp>
#include <vector>

namespace coild::model {
namespace {

class OrderedTree final : public nlohmann::ordered_json::json_sax_t {
public:
    using Json = nlohmann::ordered_json;

    Json take() { return std::move(levels_.front().front()); }

    bool null() override { return add(nullptr); }
    bool boolean(bool value) override { return add(value); }
    bool number_integer(std::int64_t value) override { return add(value); }
    bool number_unsigned(std::uint64_t value) override { return add(value); }
    bool number_float(double value, const std::string& /*text*/) override { return add(value); }
    bool string(std::string& value) override { return add(value); }
    bool key(std::string& value) override { return add(value); }
    bool binary(Json::binary_t& /*value*/) override { return false; }
    bool start_object(std::size_t size) override { return start_array(size); }
    bool start_array(std::size_t /*size*/) override {
        levels_.emplace_back();
        return true;
    }
    bool end_array() override { return add(close()); }
    bool end_object() override {
        Json::array_t items = close();
        Json::object_t members;
        members.reserve(items.size() / 2);
        std::map<std::string_view, Json*> places;  // Of a name that comes twice, the last counts.
        for (std::size_t i = 0; i < items.size(); i += 2) {
            const auto& name = items[i].get_ref<const std::string&>();
            Json*& place = places[name];
            if (!place) place = &members.emplace_back(name, nullptr).second;
            *place = std::move(items[i + 1]);
        }
        return add(std::move(members));
    }
    bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                     const Json::exception& error) override {
        if (const auto* range = dynamic_cast<const Json::out_of_range*>(&error)) throw *range;
        throw dynamic_cast<const Json::parse_error&>(error);
    }

private:
    bool add(Json value) {
        levels_.back().push_back(std::move(value));
        return true;
    }

    Json::array_t close() {
        Json::array_t items = std::move(levels_.back());
        levels_.pop_back();
        return items;
    }

    /// In an object, names and values take turns.
    std::vector<Json::array_t> levels_ = std::vector<Json::array_t>(1);
};

}  // namespace

nlohmann::ordered_json parse_in_order(std::string_view text) {
    OrderedTree tree;
    nlohmann::ordered_json::sax_parse(text, &tree);
    return tree.take();
}

}  // namespace coild::model
