#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fuzz/targets.h"

namespace coild::tests {

// A seed that came to be refused would leave the fuzzer at its parser's door.
TEST_CASE("Each input in the corpus is taken, or is clearly refused if its name starts with bad-") {
    for (const auto& [name, target] : fuzz_targets) {
        int taken = 0;
        const std::filesystem::path folder = COILD_SOURCE_DIR "/tests/fuzz/corpus/" + name;
        for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
            INFO(path);
            const std::optional<std::string> refusal = refusal_of(target, read_file(path));
            INFO(refusal.value_or("It was taken."));
            CHECK(refusal.has_value() == path.filename().string().starts_with("bad-"));
            if (!refusal) ++taken;
        }
        INFO(name);
        CHECK(taken > 0);
    }
}

}  // namespace coild::tests
