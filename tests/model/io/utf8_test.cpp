#include "model/io/utf8.h"

#include <rapidcheck.h>

#include "tests/catch.h"

namespace coild::tests {

TEST_CASE("A character is held back until it is whole") {
    model::Utf8Stream stream;
    CHECK(stream.push("a\xF0\x9F") == "a");
    CHECK(stream.push("\x90").empty());
    CHECK(stream.push("\xB1\xE4") == "🐱");
    CHECK(stream.finish() == "\uFFFD");
    CHECK(stream.finish().empty());
    CHECK(stream.push("\xED\xA0") == "\uFFFD\uFFFD");
}

// The expected values are those of Python's bytes.decode(errors="replace").
TEST_CASE("Each longest run of bytes that starts a character becomes one U+FFFD") {
    const auto [bytes, text] = GENERATE(table<std::string, std::string>({
        {"\xC0\xAF", "��"},
        {"\xE0\x80\xBF", "���"},
        {"\xF0\x8F\xBF\xBF", "����"},
        {"\xF4\x90\x80\x80", "����"},
        {"\xF5\x80", "��"},
        {"\xE1\x80\xE2\xF0\x91\x92\xF1\xBFz", "����z"},
        {"\xED\x9F\xBF\xF4\x8F\xBF\xBF", "\uD7FF\U0010FFFF"},
    }));
    CHECK(model::repair_utf8(bytes) == text);
}

TEST_CASE("Pieces are valid and join to the same text wherever the bytes are cut") {
    const std::string edges = "a\x80\x8F\x90\x9F\xA0\xBF\xC1\xC2\xE0\xE1\xED\xF0\xF1\xF4\xF5";
    const auto piece =
        rc::gen::scale(0.05, rc::gen::container<std::string>(rc::gen::elementOf(edges)));
    CHECK(rc::check([&] {
        model::Utf8Stream stream;
        std::string all;
        std::string joined;
        for (const std::string& bytes : *rc::gen::container<std::vector<std::string>>(piece)) {
            const std::string text = stream.push(bytes);
            RC_ASSERT(model::valid_utf8_length(text) == text.size());
            all += bytes;
            joined += text;
        }
        RC_ASSERT(joined + stream.finish() == model::repair_utf8(all));
    }));
}

}  // namespace coild::tests
