// An interpreter of graphs, in double precision and as plain as its definition. The kernels are
// judged against it, so it shares no code with them.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "model/loader/model.h"

namespace coild::tests::oracle {

using Vector = std::vector<double>;
using Rows = std::vector<Vector>;

/// A matrix as [outputs][inputs], whichever way the file has it. Of a stack, it is one expert's.
Rows read_matrix(const model::Checkpoint& checkpoint, const model::op::Linear& matrix,
                 std::size_t expert = 0);

Vector add(Vector left, const Vector& right);
Vector embed(const model::Model& model, model::Token token, std::size_t position);
Vector norm(const model::Model& model, const model::op::Norm& weights, Vector in);
Vector multiply(const Rows& matrix, const Vector& in);
Vector gelu(Vector in);
Vector gate(Vector gates, const Vector& in);

/// What the last of a sequence's rows makes of itself and those before it. Each row is all its
/// queries, then its keys, then its values.
Vector attend(const model::op::Attend& sizes, std::span<const Vector> qkv,
              const Vector& sinks = {});

/// The chosen experts' numbers, and then their weights.
Vector route(const Vector& scores, std::size_t chosen);

Vector expert(const model::Checkpoint& checkpoint, const model::op::Experts& stacks,
              std::size_t number, const Vector& in);

Vector log_softmax(Vector logits);
double entropy(const Vector& logprobs);

/// The final hidden state of each of the tokens.
Rows hidden_states(const model::Model& model, std::span<const model::Token> tokens);

/// Row i has the logits of the token that follows tokens 0 to i.
Rows logits(const model::Model& model, std::span<const model::Token> tokens);

}  // namespace coild::tests::oracle
