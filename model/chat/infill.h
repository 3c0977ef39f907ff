// Prompts for filling in the middle of a text.
#pragma once

#include <optional>
#include <vector>

#include "model/tokenizer/tokenizer.h"

namespace coild::model {

struct Infill {
    Token before_prefix, before_suffix;
    /// Without this, the suffix comes first, and the middle follows the prefix.
    std::optional<Token> before_middle;
    std::vector<Token> ends;  ///< Any of these ends the middle.

    std::vector<Token> encode(std::string_view prefix, std::string_view suffix,
                              const Tokenizer& tokenizer) const;
};

/// Returns nothing if the tokenizer lacks the tokens.
std::optional<Infill> find_infill(const Tokenizer& tokenizer);

}  // namespace coild::model
