// Reading part of a tensor whose blocks start `begin` bytes into a file.
#pragma once

#include <cstdint>
#include <span>

#include "model/io/file.h"
#include "model/quant/file_blocks.h"

namespace coild::model {

/// Decodes `out.size()` elements from number `first` on, which need not be at a block's border.
void read_elements(const File& file, std::uint64_t begin, const FileCodec& codec,
                   std::uint64_t first, std::span<float> out);

}  // namespace coild::model
