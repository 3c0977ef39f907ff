#pragma once

#include <cstddef>
#include <span>

#include "model/weights/format.h"
#include "model/weights/panels.h"

namespace coild::model {

/// Writes one block in the layout of panels.h. A weight that is not finite stays so. A quantised
/// format takes the `scales` that it is given, and else those that fit best.
void encode_block(const Block& block, const MatrixFormat& format, std::span<std::byte> out,
                  const Columns* scales = nullptr);

/// Whether every weight of these whole blocks, or every element of a vector in f32, is finite.
bool all_finite(const MatrixFormat& format, std::span<const std::byte> bytes);

}  // namespace coild::model
