// The cases come from scripts/reference/tokenizer_cases.py, which describes their form.
#include <cstdlib>
#include <fstream>
#include <optional>

#include "model/error.h"
#include "model/formats/json_file.h"
#include "model/hub/hub.h"
#include "model/tokenizer/tokenizer.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"

namespace coild::tests {
namespace {

model::Tokenizer tokenizer_of_case(const model::JsonFile& line) {
    if (line["hub"]) return model::Tokenizer(model::locate(line["hub"].text(), "", {}));
    const TemporaryFolder folder;
    for (const auto& [name, content] : line["files"].members()) {
        write_file(folder.path() / name, content.text());
    }
    return model::Tokenizer(folder.path());
}

}  // namespace

TEST_CASE("Encoding and decoding equal those of Hugging Face tokenizers", "[reference]") {
    const char* other_cases = std::getenv("COILD_TOKENIZER_CASES");
    std::ifstream cases(other_cases != nullptr ? other_cases
                                               : COILD_SOURCE_DIR
                            "/tests/model/tokenizer_cases.jsonl");
    std::optional<model::Tokenizer> tokenizer;
    std::string name;
    int number = 0;
    for (std::string text; std::getline(cases, text);) {
        const model::JsonFile line(text, "Line " + std::to_string(++number));
        if (line["name"]) {
            name = line["name"].text();
            tokenizer = tokenizer_of_case(line);
            continue;
        }
        INFO(name << ", line " << number << ": " << model::printable(text));
        std::vector<model::Token> ids;
        for (const model::JsonValue& id : line["ids"].items()) {
            ids.push_back(static_cast<model::Token>(id.integer(0, model::max_vocabulary)));
        }
        if (line["text"]) {
            CHECK(tokenizer.value().encode(line["text"].text()) == ids);
        } else {
            CHECK(tokenizer.value().decode(ids) == line["decoded"].text());
        }
    }
    CHECK(number > 1);
}

}  // namespace coild::tests
