#include "daemon/cli/text_reader.h"

#include <numeric>
#include <vector>

#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"

namespace coild::daemon {
namespace {

using Pieces = std::vector<std::string>;

Pieces read_pieces(const std::string& bytes, std::size_t piece_bytes) {
    const tests::TemporaryFolder folder;
    tests::write_file(folder.path() / "text", bytes);
    TextReader reader(folder.path() / "text", piece_bytes);
    Pieces pieces;
    for (std::string piece = reader.next(); !piece.empty(); piece = reader.next())
        pieces.push_back(piece);
    return pieces;
}

TEST_CASE("A file reads the same with a byte order mark, CRLF or no last newline") {
    for (const char* bytes : {"a\n\nb\n", "a\n\nb", "\ufeffa\r\n\r\nb\r\n"})
        CHECK(read_pieces(bytes, 100) == Pieces{"a\n\nb"});
}

TEST_CASE("Pieces end where a word does, never inside a run of white space") {
    CHECK(read_pieces("one  \u00a0 two three\n", 4) == Pieces{"one  \u00a0 two", " three"});
    CHECK(read_pieces("猫。\n犬。\n", 1) == Pieces{"猫。", "\n犬。"});
}

TEST_CASE("A text with no spaces is cut between characters") {
    std::string text;
    for (int i = 0; i < 100; ++i) text += "猫";
    const Pieces pieces = read_pieces(text + "\r\n", 1);
    CHECK(pieces.size() > 1);
    CHECK(std::accumulate(pieces.begin(), pieces.end(), std::string()) == text);
}

TEST_CASE("Text that is not UTF-8 is refused with its line") {
    CHECK_THROWS_WITH(read_pieces("one\ntwo\nthr\xe9 e\n", 2), mentions("Line 3"));
    CHECK_THROWS_WITH(read_pieces("cut short \xc3", 2), mentions("Line 1"));
}

}  // namespace
}  // namespace coild::daemon
