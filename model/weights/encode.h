#pragma once

#include <cstddef>
#include <span>

#include "model/weights/format.h"
#include "model/weights/panels.h"

namespace coild::model {

/// Writes one block in the layout of panels.h. A weight that is not finite stays so.
void encode_block(const Block& block, const MatrixFormat& format, std::span<std::byte> out);

}  // namespace coild::model
