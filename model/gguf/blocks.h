// The element types of GGUF tensors. A quantised type packs a run of elements into a block.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/checkpoint/checkpoint.h"

namespace coild::model {

struct BlockType {
    std::uint32_t id;
    std::string_view name;
    Element element;  ///< If it is q8 or q4, each block starts with its scale.
    std::uint32_t elements;
    std::uint32_t bytes;
    void (*decode)(const std::uint8_t* blocks, std::size_t count, float* out);
};

inline constexpr std::uint32_t max_block_elements = 256;

/// Null if coild does not read this type.
const BlockType* find_block_type(std::uint32_t id);

/// Says what a type that coild does not read is called, and which ones it does read.
std::string describe_unread_type(std::uint32_t id);

/// The f16 in two bytes.
float half_at(const std::uint8_t* bytes);

}  // namespace coild::model
