#include "daemon/schema/json_writer.h"

#include <rapidcheck.h>

#include <bit>
#include <cstdlib>
#include <limits>

#include "tests/catch.h"

namespace coild::daemon {
namespace {

TEST_CASE("Commas go between values and nowhere else") {
    JsonWriter json;
    json.open('{').member("a", 1).key("b").open('[').open('[').close(']').null().value(true);
    json.close(']').member("c", "d").close('}');
    CHECK(json.take() == R"({"a":1,"b":[[],null,true],"c":"d"})");
}

TEST_CASE("Whatever a line reader could split on is escaped") {
    CHECK(JsonWriter().value("\"\\\n\r\x1c\u0085\u2028\u2029é\u2027").take() ==
          "\"\\\"\\\\\\n\\u000d\\u001c\\u0085\\u2028\\u2029é\u2027\"");
}

TEST_CASE("A finite float reads back as the same float, and any other is null") {
    CHECK(JsonWriter().value(std::numeric_limits<float>::infinity()).take() == "null");
    CHECK(JsonWriter().value(-2.1F).take() == "-2.1");
    CHECK(rc::check([] {
        const auto bits = *rc::gen::resize(100, rc::gen::arbitrary<std::uint32_t>());
        RC_PRE(std::isfinite(std::bit_cast<float>(bits)));
        const std::string text = JsonWriter().value(std::bit_cast<float>(bits)).take();
        RC_ASSERT(std::bit_cast<std::uint32_t>(std::strtof(text.c_str(), nullptr)) == bits);
    }));
}

}  // namespace
}  // namespace coild::daemon
