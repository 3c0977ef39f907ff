#include "daemon/schema/json.h"

#include <rapidcheck.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <nlohmann/json.hpp>

#include "tests/catch.h"

namespace coild::daemon {
namespace {

TEST_CASE("Whatever a line reader could split on is escaped") {
    CHECK(to_line("\u2028\"\\\n\r\x1c\u0085\u2028\u2029é\u2027\u2029") ==
          "\"\\u2028\\\"\\\\\\n\\r\\u001c\\u0085\\u2028\\u2029é\u2027\\u2029\"");
}

TEST_CASE("Bytes that are not UTF-8 are written as U+FFFD") {
    CHECK(to_line("a\xff!\xe2\x82") == "\"a\ufffd!\ufffd\"");
}

TEST_CASE("A finite float reads back as the same float, and any other is null") {
    CHECK(to_line(as_decimal(std::numeric_limits<float>::infinity())) == "null");
    CHECK(to_line(as_decimal(std::numeric_limits<float>::quiet_NaN())) == "null");
    CHECK(to_line(as_decimal(-2.1F)) == "-2.1");
    CHECK(to_line(as_decimal(-0.0F)) == "-0.0");
    CHECK(rc::check([] {
        const auto bits = *rc::gen::resize(100, rc::gen::arbitrary<std::uint32_t>());
        RC_PRE(std::isfinite(std::bit_cast<float>(bits)));
        const std::string text = to_line(as_decimal(std::bit_cast<float>(bits)));
        RC_ASSERT(std::bit_cast<std::uint32_t>(std::strtof(text.c_str(), nullptr)) == bits);
    }));
}

}  // namespace
}  // namespace coild::daemon
