#pragma once

#include <optional>

#include "model/chat/reply_rules.h"
#include "model/constraint/constraint.h"
#include "model/tokenizer/tokenizer.h"

namespace coild::model {

/// The constraint on a whole reply: a thought in the first of `rules.thoughts`, where one may or
/// must come, and then `content` or calls. Without `content`, any text will do. `has_budget` lets
/// the device end the thought.
Constraint reply_constraint(const ReplyRules& rules, std::optional<Constraint> content,
                            bool has_budget, const Tokenizer& tokenizer);

}  // namespace coild::model
