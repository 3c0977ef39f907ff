#include "daemon/service/output_text.h"

#include <rapidcheck.h>

#include "tests/catch.h"

namespace coild::daemon {
namespace {

using Sequences = std::vector<std::vector<model::Token>>;
using Texts = std::vector<std::string>;

/// Feeds pieces as the tokens 0, 1, 2 and so on, and takes the text after each and at the end.
Texts stream_text(const Texts& pieces, const Texts& strings, const Sequences& sequences = {},
                  std::uint32_t min_tokens = 0) {
    const StopRules rules{PatternMatcher(strings), PatternMatcher(sequences), min_tokens};
    OutputText text(rules);
    Texts taken;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
        const bool stopped = text.add(static_cast<model::Token>(i), pieces[i]);
        taken.push_back(text.take());
        if (stopped) return taken;
    }
    text.finish();
    taken.push_back(text.take());
    return taken;
}

rc::Gen<std::string> short_word() {
    return rc::gen::resize(
        4, rc::gen::nonEmpty(rc::gen::container<std::string>(rc::gen::element('a', 'b'))));
}

TEST_CASE("Text is held back only while it may begin a stop string") {
    CHECK(stream_text({"x<", "/", "y", "<"}, {"</s>"}) == Texts{"x", "", "</y", "", "<"});
    CHECK(stream_text({"x<", "/s", ">y"}, {"</s>"}) == Texts{"x", "", ""});
}

TEST_CASE("A stop string is found after a false start that overlaps it") {
    CHECK(stream_text({"a", "a", "a", "b"}, {"aab"}) == Texts{"", "", "a", ""});
}

TEST_CASE("Of the stop strings that one token completes, the first to start counts") {
    CHECK(stream_text({"xabc"}, {"b", "abc"}) == Texts{"x"});
}

TEST_CASE("A stop string may end in a character that spans tokens") {
    CHECK(stream_text({"caf\xc3", "\xa9!"}, {"fé"}) == Texts{"ca", ""});
}

TEST_CASE("A whole stop sequence adds no text, and a broken one adds all of its own") {
    CHECK(stream_text({"a", "b", "c"}, {}, {{1, 2}}) == Texts{"a", "", ""});
    CHECK(stream_text({"a", "b", "c"}, {}, {{1, 7}}) == Texts{"a", "", "bc", ""});
}

TEST_CASE("A character that only a stop sequence would have finished becomes U+FFFD") {
    CHECK(stream_text({"\xc3", "\xa9", "!"}, {}, {{1, 2}}) == Texts{"", "", "\ufffd"});
}

TEST_CASE("A stop within min_tokens is ordinary text") {
    CHECK(stream_text({"a.", "b", "c.d"}, {"."}, {{0, 1}}, 2) == Texts{"", "a.b", "c"});
}

TEST_CASE("Streamed text equals a plain search of the whole") {
    CHECK(rc::check([] {
        const auto pieces = *rc::gen::container<Texts>(short_word());
        const auto stops = *rc::gen::container<Texts>(2, short_word());
        std::string expected;
        for (const std::string& piece : pieces) {
            expected += piece;
            const std::size_t cut = std::min(expected.find(stops[0]), expected.find(stops[1]));
            if (cut == std::string::npos) continue;
            expected.resize(cut);
            break;
        }
        std::string joined;
        for (const std::string& piece : stream_text(pieces, stops)) joined += piece;
        RC_ASSERT(joined == expected);
    }));
}

}  // namespace
}  // namespace coild::daemon
