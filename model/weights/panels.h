// From a checkpoint's tensors to a matrix in panels, as model/quant/panel_blocks.h lays them out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/operations.h"
#include "model/quant/format.h"

namespace coild::model {

/// Tensors with the same inputs, multiplied as one. Only a lone part may be stored inputs first or
/// be a stack of experts. Each expert has whole panels of its own.
struct Matrix {
    std::vector<op::Linear> parts;
    /// Whether the outputs of two parts, or of a lone part's two halves, alternate. That puts each
    /// gate beside the output that it gates.
    bool interleaved = false;

    /// Consecutive outputs of one part, whose columns are `step` apart.
    struct Strand {
        const op::Linear* part;
        std::size_t first_output, outputs, first_column, step;
    };
    std::vector<Strand> strands() const;

    /// The parts of the strands that fall in one panel. Columns count from the panel's first, and
    /// outputs count on through the experts of a stack.
    std::vector<Strand> strands_in(std::size_t panel) const;

    std::uint32_t inputs() const { return parts.front().inputs; }
    std::uint32_t outputs() const;  ///< Of one expert, if it is a stack.
    std::uint32_t copies() const;   ///< The number of experts, or else 1.

    std::size_t panels() const { return copies() * padded(outputs()) / panel_columns; }
    std::size_t bytes(const Format& format) const;
};

/// Whether the matrix comes quantised, and `format` holds its blocks without loss.
bool keeps_quants(const Checkpoint& checkpoint, const Matrix& matrix, const Format& format);

/// Gives `count` of a part's blocks from number `first` on, which count along its outputs' rows. If
/// it returns null, that part's columns are left unchanged.
using ReadQuants =
    std::function<QuantBlocks(const op::Linear& part, std::uint64_t first, std::size_t count)>;

/// Moves a matrix's blocks into their places in `out`, holding only one panel's worth at a time.
void repack_matrix(const ReadQuants& read, const Matrix& matrix, const Format& format,
                   std::span<std::byte> out);

/// Reads a matrix into `out`, holding only a strip of it as floats at a time. Unless `input_scales`
/// is empty, each weight is first multiplied by its input's entry. Otherwise a part whose blocks
/// `format` holds is not rounded again.
void pack_matrix(const Checkpoint& checkpoint, const Matrix& matrix, const Format& format,
                 std::span<const float> input_scales, std::span<std::byte> out);

}  // namespace coild::model
