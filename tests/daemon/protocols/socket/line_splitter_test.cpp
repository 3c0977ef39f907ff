#include "daemon/protocols/socket/line_splitter.h"

#include <vector>

#include "tests/catch.h"

namespace coild::daemon {
namespace {

std::vector<std::string> split_lines(std::string_view bytes, std::size_t piece_bytes) {
    LineSplitter splitter(4);
    std::vector<std::string> lines;
    for (std::size_t at = 0; at < bytes.size(); at += piece_bytes) {
        std::string_view input = bytes.substr(at, piece_bytes);
        while (const auto line = splitter.next(input))
            lines.push_back(line->too_long ? "too long" : line->text);
    }
    return lines;
}

TEST_CASE("Lines are the same wherever the bytes are cut") {
    const std::string_view bytes = "a\n\r\n \t\n1234\r\n12345\nb\rc\n123456789\r\n\nd\ne";
    const std::vector<std::string> expected{"a", "1234", "too long", "b\rc", "too long", "d"};
    for (std::size_t piece_bytes = 1; piece_bytes <= bytes.size(); ++piece_bytes) {
        INFO(piece_bytes);
        CHECK(split_lines(bytes, piece_bytes) == expected);
    }
}

TEST_CASE("A line that is too long is reported before it ends") {
    CHECK(split_lines("12345", 1) == std::vector<std::string>{"too long"});
}

}  // namespace
}  // namespace coild::daemon
