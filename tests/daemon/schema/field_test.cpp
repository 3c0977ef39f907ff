#include <nlohmann/json.hpp>

#include "daemon/net/address.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "tests/catch.h"

namespace coild::daemon {
namespace {

/// Reads `word` as a flag's value.
template <class T>
T read_word(Type<T> type, const std::string& word) {
    T value{};
    const Field flag = field("x", value, std::move(type), "");
    read_field(flag, value_of(flag, {word}), "--x");
    return value;
}

TEST_CASE("A whole number must be whole and in range") {
    CHECK(read_word(types::integer(-1, 5), "-1") == -1);
    CHECK(read_word(types::integer(-1, 5), "5.0") == 5);
    for (const char* word : {"6", "-2", "1.5", "true", "\"1\"", "", "1e30", "18446744073709551615"})
        CHECK_THROWS_WITH(read_word(types::integer(-1, 5), word), mentions("from -1 to 5"));
}

TEST_CASE("A number on the command line may start with its point") {
    CHECK(read_word(types::number(0, 1), ".5") == 0.5);
}

TEST_CASE("A size takes binary and decimal units") {
    CHECK(read_word(types::size(1), "4096") == 4096);
    CHECK(read_word(types::size(1), "512M") == 536'870'912);
    CHECK(read_word(types::size(1), "1.5 GiB") == 1'610'612'736);
    CHECK(read_word(types::size(1), "2gb") == 2'000'000'000);
    for (const char* word : {"0", "-1K", "M", "1X", "1Mx", "nan", "inf", "1e30"})
        CHECK_THROWS_WITH(read_word(types::size(1), word), mentions("a size such as"));
}

TEST_CASE("Text that looks like JSON stays text") {
    CHECK(read_word(types::text(), "123") == "123");
    CHECK(read_word(types::texts(1, 9), "[1]") == std::vector<std::string>{"[1]"});
}

TEST_CASE("An unknown field gets a suggestion only if a known one is near") {
    std::uint32_t depth = 2;
    const Fields fields{field("depth", depth, types::integer(1), "")};
    CHECK_THROWS_WITH(read_fields(fields, {{"dpeth", 1}}),
                      "Unknown field \"dpeth\". Did you mean \"depth\"?");
    CHECK_THROWS_WITH(read_fields(fields, {{"colour", 1}}), "Unknown field \"colour\".");
}

TEST_CASE("Null leaves a default alone, and does not satisfy a required field") {
    std::uint32_t depth = 2;
    const Field key = field("depth", depth, types::integer(1), "");
    read_fields({key}, {{"depth", nullptr}});
    CHECK(depth == 2);
    CHECK_THROWS_WITH(read_fields({required(key)}, {{"depth", nullptr}}), mentions("is missing"));
}

TEST_CASE("Quoted input is short, on one line, and UTF-8") {
    CHECK(quote("a\n\x1b\xff") == "\"a\\n\\u001b\ufffd\"");
    CHECK(quote(std::string(100'000, 'x')).size() < 200);
}

TEST_CASE("A quotation has every control character escaped, and no other") {
    CHECK(quote("\x1b~\x7f\u0080\u009f\u00a0é") == "\"\\u001b~\\u007f\\u0080\\u009f\u00a0é\"");
}

TEST_CASE("An address reads back as it was written") {
    for (const char* text : {"unix:/run/a:b", "unix:s", "tcp:localhost:0", "tcp:[::1]:65535"})
        CHECK(Address::parse(text).value().text() == text);
    for (const char* text : {"", "/run/s", "unix:", "tcp:80", "tcp::80", "tcp:h:", "tcp:h:65536"})
        CHECK_FALSE(Address::parse(text));
    CHECK_FALSE(Address::parse("unix:" + std::string(108, 'x')));
}

}  // namespace
}  // namespace coild::daemon
