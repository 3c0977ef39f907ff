#include "model/io/json_file.h"

#include <sys/stat.h>

#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"

namespace coild::tests {

using model::JsonFile;

TEST_CASE("A JSON file with a byte order mark and CRLF reads like a clean one") {
    const TemporaryFolder folder;
    write_file(folder.path() / "a.json", "\xEF\xBB\xBF{\r\n\"n\": 3\r\n}");
    CHECK(JsonFile(folder.path() / "a.json")["n"].integer(0, 9) == 3);
}

TEST_CASE("JSON is refused past its limits and accepted at them") {
    const auto nested = [](std::size_t depth) {
        return std::string(depth, '[') + std::string(depth, ']');
    };
    CHECK_NOTHROW(JsonFile(nested(64), "a.json"));
    CHECK_THROWS_WITH(JsonFile(nested(65), "a.json"), mentions("limit of 64 levels"));
    CHECK_THROWS_WITH(JsonFile(nested(1'000'000), "a.json"), mentions("limit of 64 levels"));
    CHECK_NOTHROW(JsonFile(R"(["\")" + nested(100) + R"(", "\\"])", "a.json"));

    const TemporaryFolder folder;
    write_file(folder.path() / "a.json", "[1, 2]");
    CHECK_NOTHROW(JsonFile(folder.path() / "a.json", {.max_bytes = 6}));
    CHECK_THROWS_WITH(JsonFile(folder.path() / "a.json", {.max_bytes = 5}),
                      mentions("has 6 bytes"));
}

TEST_CASE("Text that is not JSON is refused with the name of its file") {
    const std::string text = GENERATE(as<std::string>(), "", "{\"a\":", "{} x", "[1e999]",
                                      "\"\xFF\"", std::string("{}\0x", 4));
    CHECK_THROWS_WITH(JsonFile(text, "a.json"), mentions("a.json is not valid JSON"));
}

TEST_CASE("A wrong JSON value is named with its place") {
    const JsonFile file(R"({"a": {"b": [1, "two", 18446744073709551615, 1.5]}, "z": null})",
                        "a.json");
    const std::vector<model::JsonValue> items = file["a"]["b"].items();
    CHECK_THROWS_WITH(items[1].integer(0, 9),
                      R"(a.json: a.b[1] is "two"; it must be a whole number from 0 to 9.)");
    CHECK_THROWS_WITH(items[2].integer(-1, 9), mentions("18446744073709551615"));
    CHECK_THROWS_WITH(items[3].integer(0, 9), mentions("a.b[3] is 1.5"));
    CHECK_THROWS_WITH(file["a"]["c"].text(), mentions("a.c is missing"));
    CHECK_THROWS_WITH(items[0]["c"], mentions("a.b[0] is 1; it must be an object"));
    CHECK_FALSE(file["z"]);
    CHECK(file["z"]["deeper"].flag(true));
}

TEST_CASE("A stream's entries stay out of the tree, and a wrong one is named with its place") {
    std::vector<std::int64_t> seen;
    const std::array streams{
        model::JsonStream{{"a", "b"}, [&](std::string_view, model::JsonValue entry) {
                              seen.push_back(entry["n"].integer(0, 9));
                          }}};
    const JsonFile file(R"({"b": [0], "a": {"b": [{"n": 4}, {"n": 5}], "c": [0]}})", "a.json", {},
                        streams);
    CHECK(seen == std::vector<std::int64_t>{4, 5});
    CHECK(file["a"]["b"].items().empty());
    CHECK(file["a"]["c"].items().size() == 1);
    CHECK_THROWS_WITH(file["b"].text(), mentions("a.json: b is [0]"));
    CHECK_THROWS_WITH(JsonFile(R"({"a": {"b": [{"n": 4}, {"n": 10}]}})", "a.json", {}, streams),
                      mentions("a.json: a.b[1].n is 10"));
}

TEST_CASE("Control characters from a file do not reach an error message") {
    const JsonFile file(R"({"a\n\u001b[2J\u0085": 1})", "a.json");
    CHECK_THROWS_WITH(file.root().members()[0].second.text(),
                      mentions(R"(a\x0a\x1b[2J\u0085 is 1)"));
}

TEST_CASE("A named pipe in place of a file is refused without waiting") {
    const TemporaryFolder folder;
    REQUIRE(::mkfifo((folder.path() / "a.json").c_str(), 0600) == 0);
    CHECK_THROWS_WITH(JsonFile(folder.path() / "a.json"), mentions("not a regular file"));
}

}  // namespace coild::tests
