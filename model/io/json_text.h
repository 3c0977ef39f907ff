// Writing JSON without building a tree first.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "model/io/json.h"

namespace coild::model {

/// The text of an object, written a member at a time.
class JsonObjectText {
public:
    void add_json(std::string_view key, std::string_view json) {
        text_.append(text_.size() > 1 ? "," : "").append(json_string(key)).append(":").append(json);
    }
    void add_text(std::string_view key, std::string_view text) { add_json(key, json_string(text)); }
    void add_flag(std::string_view key, bool flag) { add_json(key, flag ? "true" : "false"); }

    template <typename Number>
    void add(std::string_view key, Number number) {
        add_json(key, fmt::format("{}", number));
    }

    std::string finish() { return std::move(text_ += '}'); }

private:
    std::string text_ = "{";
};

}  // namespace coild::model
