#include "model/hub/names.h"

#include <fmt/core.h>

#include "model/gguf/gguf_parts.h"
#include "tests/catch.h"

namespace coild::tests {

TEST_CASE("Only a well-formed name of a part stands for a split GGUF model") {
    CHECK(model::gguf_parts("m-00002-of-00002.gguf") ==
          std::vector<std::string>{"m-00001-of-00002.gguf", "m-00002-of-00002.gguf"});
    for (const std::string name : {"m.gguf", "m-00000-of-00002.gguf", "m-00003-of-00002.gguf",
                                   "m-00001-or-00002.gguf", "a-long-model-name-99999.gguf"})
        CHECK(model::gguf_parts(name) == std::vector<std::string>{name});
}

// Listing every part's siblings would take ten billion steps here.
TEST_CASE("A split GGUF model is listed once, however many parts it has") {
    std::vector<std::string> files;
    for (int number = 1; number <= 99'999; ++number)
        files.push_back(fmt::format("m-{:05}-of-99999.gguf", number));
    CHECK(model::gguf_models(files) == std::vector<std::string>{files.front()});
}

}  // namespace coild::tests
