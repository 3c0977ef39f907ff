#include "model/io/json.h"

#include <nlohmann/json.hpp>

#include "tests/catch.h"

namespace coild::tests {

TEST_CASE("Keys keep their order unless they are sorted, and a repeated key has its last value") {
    const std::string text = R"({"b": 1, "a": [{"z": null, "y": -2.5}], "b": true})";
    CHECK(model::dump_json(model::parse_json(text, "A")) ==
          R"({"b":true,"a":[{"z":null,"y":-2.5}]})");
    CHECK(model::dump_json(model::parse_json(text, "A", {}, {.sort_keys = true})) ==
          R"({"a":[{"y":-2.5,"z":null}],"b":true})");
}

TEST_CASE("A JSON error tells its kind, and a syntax error its offset") {
    using Kind = model::JsonError::Kind;
    const auto error_of = [](std::string_view text) {
        try {
            model::parse_json(text, "A", {.max_bytes = 8, .max_depth = 2});
        } catch (const model::JsonError& error) {
            return error;
        }
        throw std::logic_error("It was accepted.");
    };
    CHECK(error_of("[1, 2, 3]").kind == Kind::too_long);
    CHECK(error_of("[[{}]]").kind == Kind::too_deep);
    CHECK(error_of("1e999").kind == Kind::number_range);
    CHECK(error_of("[1,x]").kind == Kind::syntax);
    CHECK(error_of("[1,x]").offset == 3);
    CHECK(error_of(std::string_view("[]\0", 3)).offset == 2);
}

// The expected values are those of Python's json.dumps.
TEST_CASE("A JSON string is escaped, and is always UTF-8") {
    CHECK(model::json_string("\"\\\n\x01é\xFF") == R"("\"\\\n\u0001é�")");
    CHECK(model::json_string("\x7Fé🐱", true) == R"("\u007f\u00e9\ud83d\udc31")");
}

}  // namespace coild::tests
