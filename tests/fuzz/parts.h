// One input can stand for several files. Each starts with a line "== name", or "== name +N" to have
// N bytes of filler after it, which keeps weights out of the corpus and out of the fuzzer's way.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace coild::tests {

struct InputPart {
    std::string text;
    std::string filler;
};

/// What comes before the first such line has the empty name.
std::map<std::string, InputPart> parts_of(std::string_view input);

/// Each part's text alone.
std::map<std::string, std::string> texts_of(std::string_view input);

}  // namespace coild::tests
