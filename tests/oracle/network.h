// A model on the host, in double precision and as plain as its definition. The kernels are judged
// against it, so it shares no code with them.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "model/loader/model.h"

namespace coild::tests::oracle {

using Vector = std::vector<double>;
using Rows = std::vector<Vector>;

/// The first `size` elements of a tensor; zeros if `name` is empty.
Vector read_vector(const model::Checkpoint& checkpoint, const std::string& name, std::size_t size);

/// A matrix as [outputs][inputs], whichever way the file has it.
Rows read_matrix(const model::Checkpoint& checkpoint, const model::Linear& matrix);

Vector add(Vector left, const Vector& right);
Vector embed(const model::Model& model, model::Token token, std::size_t position);
Vector norm(const model::Model& model, const model::Norm& weights, Vector in);
Vector multiply(const Rows& matrix, const Vector& in);
Vector gelu(Vector in);
Vector gate(Vector gates, const Vector& in);

/// What the last of a sequence's rows makes of itself and those before it. Each row is all its
/// queries, then its keys, then its values.
Vector attend(const model::Shape& shape, double scale, std::span<const Vector> qkv);

Vector log_softmax(Vector logits);
double entropy(const Vector& logprobs);

/// What the final norm gives for each of the tokens.
Rows hidden_states(const model::Model& model, std::span<const model::Token> tokens);

/// Row i has the logits of the token that follows tokens 0 to i.
Rows logits(const model::Model& model, std::span<const model::Token> tokens);

}  // namespace coild::tests::oracle
