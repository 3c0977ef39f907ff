// The layouts in which a pack holds tensors, as docs/pack-format.md specifies them.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "model/checkpoint/checkpoint.h"
#include "model/io/file.h"
#include "model/quant/format.h"

namespace coild::pipe {

inline constexpr std::string_view plain_tag = "plain-f32";

/// The layout tag of a matrix, or of a stack of experts' matrices.
std::string panels_tag(const model::Format& format, bool experts = false);

/// Where a pack holds one of its model's tensors.
struct PackedTensor {
    model::TensorInfo info;
    std::string section;
    const model::Format* panels = nullptr;  ///< Null if it is plain.

    /// Element i of a plain tensor, or output i of a matrix, is at `first + i * step`.
    std::uint64_t first = 0;
    std::uint64_t step = 1;

    bool inputs_first = false;
    bool balanced =
        false;            ///< Each weight was multiplied by the output head's factor for its input.
    bool exact = true;    ///< The values are those of `info`, not a quantisation of them.
    bool halves = false;  ///< The two halves of its outputs, or of each expert's, alternate.

    bool is_stack() const { return info.shape.size() == 3; }
    std::string layout_tag() const;
    std::uint64_t elements() const;
    std::uint64_t inputs() const { return inputs_first ? info.shape.front() : info.shape.back(); }
    /// In a stack, outputs count on through the experts.
    std::uint64_t outputs() const { return elements() / inputs(); }
    std::uint64_t column_of(std::uint64_t output) const;

    /// How long its section must be at least.
    std::uint64_t end_bytes() const;
};

/// Decodes a tensor from its section, which starts at `offset` in the file.
class TensorReader {
public:
    TensorReader(const PackedTensor& tensor, const model::File& file, std::uint64_t offset)
        : tensor_(&tensor), file_(&file), offset_(offset) {}

    // These two are as in model::TensorSource.
    void read(std::uint64_t first, std::span<float> out) const;
    model::QuantBlocks read_quants(std::uint64_t first, std::size_t count) const;

private:
    /// From `begin` up to `end`.
    struct Range {
        std::uint64_t begin = 0, end = 0;
    };

    /// Told an output, the number of a block of its inputs, and where that block and column are.
    using Visit = std::function<void(std::uint64_t output, std::uint64_t index,
                                     const std::byte* block, std::size_t column)>;

    /// Visits each block of a matrix that has one of these outputs and one of these inputs.
    void for_each_block(Range outputs, Range inputs, const Visit& visit) const;
    void read_plain(std::uint64_t first, std::span<float> out) const;

    const PackedTensor* tensor_;
    const model::File* file_;
    std::uint64_t offset_;
};

}  // namespace coild::pipe
