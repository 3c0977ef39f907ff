// How safetensors and GGUF files store a tensor: as a run of blocks, each of a few elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "model/quant/coding.h"

namespace coild::model {

struct FileCodec {
    std::uint32_t elements;  ///< In one block.
    std::uint32_t bytes;     ///< Of one block.
    void (*decode)(const std::uint8_t* blocks, std::size_t count, float* out);
    void (*unpack)(const std::uint8_t* block, Quants& out) = nullptr;  ///< Null for floats.
};

extern const FileCodec f32_blocks, f16_blocks, bf16_blocks;
extern const FileCodec q8_0_blocks, q5_0_blocks, q5_1_blocks, q4_0_blocks, q4_1_blocks;
extern const FileCodec q6_k_blocks, q5_k_blocks, q4_k_blocks, q3_k_blocks, q2_k_blocks;
extern const FileCodec iq4_nl_blocks, iq4_xs_blocks, mxfp4_blocks;

}  // namespace coild::model
