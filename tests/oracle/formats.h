// What stored bits stand for: 16-bit floats, and matrices as docs/pack-format.md specifies them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "model/quant/format.h"
#include "tests/oracle/graph.h"

namespace coild::tests::oracle {

double f16_value(std::uint16_t bits);
double bf16_value(std::uint16_t bits);

/// The nearest number that an f16 holds, and the even one in a tie. `value` must be within range.
double round_to_f16(double value);

/// A matrix as [outputs][inputs], padding included. `inputs` counts the padding too.
Rows decode_panels(std::span<const std::byte> bytes, const model::Format& format,
                   std::size_t inputs);

/// A row of a product's inputs: each is its value times its scale. For a quantised matrix the
/// values are integers, and otherwise the scales are 1.
struct ScaledRow {
    Vector values, scales;
};

/// The row's products with the matrix's columns, to the last bit, as docs/architecture.md orders
/// the sums.
std::vector<float> exact_products(std::span<const std::byte> bytes, const model::Format& format,
                                  const ScaledRow& row);

}  // namespace coild::tests::oracle
