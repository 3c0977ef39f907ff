// The layouts in which a pack holds tensors, as docs/pack-format.md fixes them for good. When the
// device's layout changes, it gets a new tag, and these stay so that old packs can be repacked.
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
#include "model/weights/format.h"

namespace coild::pipe {

inline constexpr std::string_view plain_tag = "plain-f32";

/// The tag of the layout that the device takes a matrix in.
std::string panels_tag(const model::MatrixFormat& format);

/// The format of the panels with this tag; nothing if it is the tag of no panels.
std::optional<model::MatrixFormat> panels_format(std::string_view tag);

/// Where a pack holds one of its model's tensors.
struct PackedTensor {
    model::TensorInfo info;
    std::string section;
    std::optional<model::MatrixFormat> panels;  ///< Else it is plain.
    /// Element i of a plain tensor, or output i of a matrix, is at `first + i * step`.
    std::uint64_t first = 0;
    std::uint64_t step = 1;
    bool inputs_first = false;
    bool balanced = false;  ///< Each weight was multiplied by the head's factor for its input.
    bool exact = true;      ///< The values are those of `info`, not a quantisation of them.

    std::uint64_t elements() const;
    std::uint64_t inputs() const { return info.shape.at(inputs_first ? 0 : 1); }
    std::uint64_t outputs() const { return info.shape.at(inputs_first ? 1 : 0); }

    /// How long its section must be at least.
    std::uint64_t end_bytes() const;
};

/// One output's weights for 32 inputs. If they are quantised, each is `scale` times an integer.
struct WeightRun {
    static constexpr std::size_t length = 32;

    std::uint64_t output = 0;
    std::uint64_t first_input = 0;
    float scale = 0;
    std::array<float, length> weights{};
};

/// Decodes a tensor from its section, which starts at `offset` in the file.
class TensorReader {
public:
    /// From `begin` up to `end`.
    struct Range {
        std::uint64_t begin = 0, end = 0;
    };

    TensorReader(const PackedTensor& tensor, const model::File& file, std::uint64_t offset)
        : tensor_(&tensor), file_(&file), offset_(offset) {}

    // These two are as in model::TensorSource.
    void read(std::uint64_t first, std::span<float> out) const;
    void read_scales(std::uint64_t first, std::span<float> out) const;

    /// Visits each run of a matrix that has one of these outputs and one of these inputs.
    void for_each_run(Range outputs, Range inputs,
                      const std::function<void(const WeightRun&)>& visit) const;

private:
    void read_plain(std::uint64_t first, std::span<float> out) const;

    const PackedTensor* tensor_;
    const model::File* file_;
    std::uint64_t offset_;
};

}  // namespace coild::pipe
