// Seeded inputs for the kernels, and the ways in which their results are judged.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "pipe/engine/run_tasks.h"
#include "tests/kernels/support/rig.h"
#include "tests/oracle/graph.h"

namespace coild::tests {

/// The most that rounding to a float changes a number, relative to its size.
inline constexpr double float_rounding = 0x1p-24;

/// Floats that are spread evenly between -size and size.
oracle::Vector random_floats(std::mt19937& random, std::size_t count, double size);
std::vector<model::Token> random_tokens(std::mt19937& random, std::size_t count,
                                        std::uint32_t limit);

/// A segment of activations with these quants and their sums. A superblock takes the first scale.
kernels::QuantBlocks quantized_segment(const std::array<std::int8_t, 256>& quants,
                                       std::span<const float, 8> scales, bool superblock);

/// Requires each expected value within its tolerance, and zeros in what `actual` has beyond them.
void require_close(const oracle::Vector& actual, const oracle::Vector& expected,
                   const oracle::Vector& tolerances);
void require_close(const oracle::Vector& actual, const oracle::Vector& expected, double tolerance);

/// A task that scores a random prompt and then samples, with every kind of result asked for.
pipe::Task scoring_task(const Rig& rig, std::uint32_t prompt_tokens, std::uint32_t new_tokens);

/// Requires the results of a scoring_task() to be as near to the oracle's as the formats allow.
void require_like_oracle(const Rig& rig, const pipe::Task& task, const pipe::FinishedTask& done);

/// Audits the first layer on random rows and a random first block of the cache, and requires the
/// checksums that the host makes of the same bytes.
void require_audit_like_host(Rig& rig);

/// Requires two runs of a scoring_task() to agree in every bit.
void require_same_bits(const pipe::FinishedTask& left, const pipe::FinishedTask& right);

}  // namespace coild::tests
