// Text that is free until one of some triggers appears, and the markers that models write.
#pragma once

#include <span>
#include <string>

#include "model/constraint/grammar.h"

namespace coild::model::constraints {

/// Matches `text`, in which each part that starts with < or [ may be a special token.
Expression marker(Grammar& grammar, std::string_view text);

struct Exit {
    std::string trigger;
    bool at_start;    ///< Whether it counts only where nothing but white space has come before.
    Expression rest;  ///< What must follow the trigger. It may not be `nothing`.
    bool resumes;     ///< Whether the free text goes on after that.
};

/// Any tokens, up to the first trigger. If it `may_end`, there need be none.
Expression free_text(Grammar& grammar, std::span<const Exit> exits, bool may_end);

}  // namespace coild::model::constraints
