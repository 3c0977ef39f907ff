// Rounding weights to a Coding. It takes 64 outputs side by side, so that its loops vectorise.
#pragma once

#include <array>
#include <span>

#include "model/quant/coding.h"

namespace coild::model {

inline constexpr std::size_t panel_columns = 64;

using Columns = std::array<float, panel_columns>;

/// Finds the block with a small squared error for each column of `weights`, which has a row for
/// each of the coding's inputs. A weight that is infinite or NaN makes its block's scale NaN.
void quantize(const Coding& coding, std::span<const Columns> weights,
              std::span<Quants, panel_columns> out);

}  // namespace coild::model
