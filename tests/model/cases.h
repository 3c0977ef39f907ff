// Reading the files of cases that scripts/reference makes.
#pragma once

#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "model/checkpoint/model_files.h"
#include "model/io/json_file.h"
#include "model/tokenizer/token.h"

namespace coild::tests {

/// Opens a file in tests/model, unless `variable` is set and names a larger one.
inline std::ifstream open_cases(const std::string& name, const char* variable = nullptr) {
    const char* other = variable != nullptr ? std::getenv(variable) : nullptr;
    return std::ifstream(other != nullptr ? other : COILD_SOURCE_DIR "/tests/model/" + name);
}

inline model::ModelFiles files_of(model::JsonValue files) {
    model::ModelFiles result;
    for (const auto& [name, content] : files.members()) result.emplace(name, content.text());
    return result;
}

inline std::vector<model::Token> tokens_of(model::JsonValue ids) {
    std::vector<model::Token> tokens;
    for (const model::JsonValue& id : ids.items()) {
        tokens.push_back(static_cast<model::Token>(id.integer(0, model::max_vocabulary)));
    }
    return tokens;
}

}  // namespace coild::tests
