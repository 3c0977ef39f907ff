// The layout of a matrix on the device. Inputs and outputs are padded with zeros to multiples
// of 64. A panel holds 64 outputs (its columns), and is a run of blocks of 32 inputs each, so a
// kernel reads it front to back. A block of floats is [32 inputs][64 columns].
//
// A quantised block is 64 f16 scales, one for each column, and then one plane for each bit of the
// format. A weight is scale * (q - 2^(bits-1)), which holds GGUF's Q8_0 and Q4_0 without loss. A
// plane is [64 columns][4 bytes], the shape that dot-product instructions take. With quad j
// standing for inputs 4j to 4j+3:
//   q8: plane j is quad j.
//   q4: plane j has quad 2j in its low four bits and quad 2j+1 in its high four.
//   q6: plane j has quad j in its low six bits. The top two bits of planes 0 to 2 make up quad 6,
//       lowest first, and those of planes 3 to 5 make up quad 7.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/network.h"
#include "model/weights/format.h"

namespace coild::model {

inline constexpr std::size_t panel_columns = 64;
inline constexpr std::size_t block_inputs = 32;

using Columns = std::array<float, panel_columns>;
using Block = std::array<Columns, block_inputs>;

constexpr std::size_t padded(std::size_t size) {
    return (size + panel_columns - 1) / panel_columns * panel_columns;
}

/// Tensors with the same inputs, multiplied as one. Only a lone part may be stored inputs first.
struct Matrix {
    std::vector<Linear> parts;
    bool interleaved = false;  ///< The parts' outputs alternate, rather than follow each other.

    std::uint32_t inputs() const { return parts.front().inputs; }
    std::uint32_t outputs() const;

    /// The column that a part's output goes to.
    std::size_t column_of(std::size_t part, std::size_t output) const;
};

std::size_t block_bytes(const MatrixFormat& format);
std::size_t matrix_bytes(const MatrixFormat& format, const Matrix& matrix);

/// Whether the matrix comes as q8 or q4, and the format has the bits to hold it exactly.
bool keeps_scales(const Checkpoint& checkpoint, const Matrix& matrix, const MatrixFormat& format);

/// Reads a matrix into `out`, which has matrix_bytes(), holding only a strip of it as floats at a
/// time. Unless `input_scales` is empty, each weight is first multiplied by its input's entry.
/// Otherwise a matrix that keeps_scales() is not rounded again.
void pack_matrix(const Checkpoint& checkpoint, const Matrix& matrix, const MatrixFormat& format,
                 std::span<const float> input_scales, std::span<std::byte> out);

}  // namespace coild::model
