#include "model/weights/panels.h"

#include <algorithm>
#include <vector>

#include "model/weights/encode.h"

namespace coild::model {

std::size_t block_bytes(const MatrixFormat& format) {
    const std::size_t scale_bytes = format.quantized ? panel_columns * 2 : 0;
    return scale_bytes + block_inputs * panel_columns * format.bits / 8;
}

std::size_t matrix_bytes(const MatrixFormat& format, const Linear& matrix) {
    return padded(matrix.outputs) / panel_columns * (padded(matrix.inputs) / block_inputs) *
           block_bytes(format);
}

void pack_matrix(const Checkpoint& checkpoint, const Linear& matrix, const MatrixFormat& format,
                 std::span<const float> input_scales, std::span<std::byte> out) {
    const std::size_t blocks = padded(matrix.inputs) / block_inputs;
    const std::size_t panels = padded(matrix.outputs) / panel_columns;
    const std::size_t bytes = block_bytes(format);

    // A strip is as many of the file's rows as one block spans.
    const bool by_input = matrix.inputs_first;
    const std::size_t file_rows = by_input ? matrix.inputs : matrix.outputs;
    const std::size_t row_length = by_input ? matrix.outputs : matrix.inputs;
    const std::size_t strip_rows = by_input ? block_inputs : panel_columns;
    const std::size_t part_length = by_input ? panel_columns : block_inputs;
    std::vector<float> strip(strip_rows * row_length);

    for (std::size_t s = 0; s < (by_input ? blocks : panels); s++) {
        const std::size_t first_row = std::min(s * strip_rows, file_rows);
        const std::size_t rows = std::min(strip_rows, file_rows - first_row);
        checkpoint.read(matrix.weights, first_row * row_length, {strip.data(), rows * row_length});

        for (std::size_t part = 0; part < (by_input ? panels : blocks); part++) {
            const std::size_t first = std::min(part * part_length, row_length);
            const std::size_t length = std::min(part_length, row_length - first);
            Block block{};
            for (std::size_t r = 0; r < rows; r++) {
                const float* source = strip.data() + r * row_length + first;
                if (by_input)
                    std::copy_n(source, length, block[r].begin());
                else
                    for (std::size_t i = 0; i < length; i++) block[i][r] = source[i];
            }
            const std::size_t index = by_input ? s : part, panel = by_input ? part : s;
            for (std::size_t i = index * block_inputs, k = 0;
                 k < block_inputs && i < input_scales.size(); i++, k++) {
                for (float& weight : block[k]) weight *= input_scales[i];
            }
            encode_block(block, format, out.subspan((panel * blocks + index) * bytes, bytes));
        }
    }
}

}  // namespace coild::model
