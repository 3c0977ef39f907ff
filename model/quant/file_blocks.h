// How safetensors and GGUF files store a tensor: as a run of blocks, each of a few elements.
#pragma once

#include <cstddef>
#include <cstdint>

namespace coild::model {

struct FileCodec {
    std::uint32_t elements;  ///< In one block.
    std::uint32_t bytes;     ///< Of one block.
    void (*decode)(const std::uint8_t* blocks, std::size_t count, float* out);
};

inline constexpr std::uint32_t max_block_elements = 256;

extern const FileCodec f32_blocks, f16_blocks, bf16_blocks;
extern const FileCodec q8_0_blocks, q4_0_blocks, q4_1_blocks, q5_0_blocks, q5_1_blocks;
extern const FileCodec q4_k_blocks, q5_k_blocks, q6_k_blocks;

}  // namespace coild::model
