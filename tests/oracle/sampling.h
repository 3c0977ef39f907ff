// The exact distribution of a task's next token, from the definitions of vLLM's options.
#pragma once

#include <span>
#include <vector>

#include "pipe/api/task.h"
#include "tests/oracle/graph.h"

namespace coild::tests::oracle {

/// The tokens by falling score; the lower id comes first in a tie.
std::vector<model::Token> ranking(const Vector& scores);

/// Each token's chance to follow `output`, which the task has generated so far. `logits` has only
/// the tokens that have text. If all of them are banned, every chance is 0.
Vector chances(Vector logits, const pipe::Task& task, std::span<const model::Token> output);

}  // namespace coild::tests::oracle
