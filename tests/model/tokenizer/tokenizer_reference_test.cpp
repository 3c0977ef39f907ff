// The cases come from scripts/reference/tokenizer_cases.py, which describes their form.
#include <optional>

#include "model/hub/hub.h"
#include "model/io/error.h"
#include "model/io/json_file.h"
#include "model/tokenizer/tokenizer.h"
#include "tests/catch.h"
#include "tests/model/cases.h"

namespace coild::tests {
namespace {

model::Tokenizer tokenizer_of_case(const model::JsonFile& line) {
    if (line["hub"]) return model::Tokenizer(model::locate(line["hub"].text(), "", {}));
    return {line["name"].text(), files_of(line["files"])};
}

}  // namespace

TEST_CASE("Encoding and decoding equal those of Hugging Face tokenizers", "[reference]") {
    std::ifstream cases = open_cases("tokenizer/tokenizer_cases.jsonl", "COILD_TOKENIZER_CASES");
    std::optional<model::Tokenizer> tokenizer;
    std::string name;
    int number = 0;
    for (std::string text; std::getline(cases, text);) {
        const model::JsonFile line(text, "Line " + std::to_string(++number),
                                   model::model_file_limits);
        if (line["name"]) {
            name = line["name"].text();
            tokenizer = tokenizer_of_case(line);
            continue;
        }
        INFO(name << ", line " << number << ": " << model::printable(text));
        const std::vector<model::Token> ids = tokens_of(line["ids"]);
        if (line["text"]) {
            CHECK(tokenizer.value().encode_prompt(line["text"].text()) == ids);
        } else {
            CHECK(tokenizer.value().decode(ids) == line["decoded"].text());
        }
    }
    CHECK(number > 1);
}

}  // namespace coild::tests
