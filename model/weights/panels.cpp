#include "model/weights/panels.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "model/weights/encode.h"

namespace coild::model {
namespace {

/// Fills `out` with a row of `length` for each of a panel's columns, from `read(name, first, to)`.
template <typename Read>
void read_panel(const Matrix& matrix, std::size_t panel, std::size_t length, const Read& read,
                std::vector<float>& out) {
    out.assign(panel_columns * length, 0);
    std::vector<float> rows;
    for (std::size_t part = 0; part < matrix.parts.size(); part++) {
        const auto outputs_before = [&](std::size_t column) {
            const std::size_t start = matrix.column_of(part, 0);
            const std::size_t step = matrix.column_of(part, 1) - start;
            return std::min<std::size_t>((std::max(column, start) - start + step - 1) / step,
                                         matrix.parts[part].outputs);
        };
        const std::size_t first = outputs_before(panel * panel_columns);
        const std::size_t count = outputs_before((panel + 1) * panel_columns) - first;
        if (count == 0) continue;
        rows.resize(count * length);
        read(matrix.parts[part].weights, first * length, rows);
        for (std::size_t r = 0; r < count; r++) {
            std::copy_n(&rows[r * length], length,
                        &out[matrix.column_of(part, first + r) % panel_columns * length]);
        }
    }
}

/// Where the blocks of one matrix go.
struct PanelWriter {
    const MatrixFormat& format;
    std::span<const float> input_scales;
    std::span<std::byte> out;
    std::size_t panels, blocks;

    void write(std::size_t panel, std::size_t index, Block& block, const Columns* scales) const {
        for (std::size_t i = index * block_inputs, k = 0;
             k < block_inputs && i < input_scales.size(); i++, k++) {
            for (float& weight : block[k]) weight *= input_scales[i];
        }
        const std::size_t bytes = block_bytes(format);
        encode_block(block, format, out.subspan((panel * blocks + index) * bytes, bytes), scales);
    }
};

void pack_by_input(const Checkpoint& checkpoint, const Linear& matrix, const PanelWriter& writer) {
    std::vector<float> strip(block_inputs * matrix.outputs);
    for (std::size_t index = 0; index < writer.blocks; index++) {
        const std::size_t first = std::min<std::size_t>(index * block_inputs, matrix.inputs);
        const std::size_t rows = std::min(block_inputs, matrix.inputs - first);
        checkpoint.read(matrix.weights, first * matrix.outputs,
                        {strip.data(), rows * matrix.outputs});
        for (std::size_t panel = 0; panel < writer.panels; panel++) {
            const std::size_t column = panel * panel_columns;
            Block block{};
            for (std::size_t k = 0; k < rows; k++) {
                std::copy_n(&strip[k * matrix.outputs + column],
                            std::min(panel_columns, matrix.outputs - column), block[k].begin());
            }
            writer.write(panel, index, block, nullptr);
        }
    }
}

void pack_by_output(const Checkpoint& checkpoint, const Matrix& matrix, const PanelWriter& writer) {
    const std::size_t inputs = matrix.inputs(), runs = inputs / block_inputs;
    const bool exact =
        writer.input_scales.empty() && keeps_scales(checkpoint, matrix, writer.format);
    std::vector<float> strip, strip_scales;
    for (std::size_t panel = 0; panel < writer.panels; panel++) {
        read_panel(matrix, panel, inputs, std::bind_front(&Checkpoint::read, &checkpoint), strip);
        if (exact) {
            read_panel(matrix, panel, runs, std::bind_front(&Checkpoint::read_scales, &checkpoint),
                       strip_scales);
        }
        for (std::size_t index = 0; index < writer.blocks; index++) {
            const std::size_t first = std::min(index * block_inputs, inputs);
            const std::size_t length = std::min(block_inputs, inputs - first);
            Block block{};
            Columns scales{};
            for (std::size_t c = 0; c < panel_columns; c++) {
                for (std::size_t k = 0; k < length; k++)
                    block[k][c] = strip[c * inputs + first + k];
                if (exact && index < runs) scales[c] = strip_scales[c * runs + index];
            }
            writer.write(panel, index, block, exact ? &scales : nullptr);
        }
    }
}

}  // namespace

std::uint32_t Matrix::outputs() const {
    std::uint32_t total = 0;
    for (const Linear& part : parts) total += part.outputs;
    return total;
}

std::size_t Matrix::column_of(std::size_t part, std::size_t output) const {
    if (interleaved) return output * parts.size() + part;
    for (std::size_t earlier = 0; earlier < part; earlier++) output += parts[earlier].outputs;
    return output;
}

std::size_t block_bytes(const MatrixFormat& format) {
    const std::size_t scale_bytes = format.quantized ? panel_columns * 2 : 0;
    return scale_bytes + block_inputs * panel_columns * format.bits / 8;
}

std::size_t matrix_bytes(const MatrixFormat& format, const Matrix& matrix) {
    return padded(matrix.outputs()) / panel_columns * (padded(matrix.inputs()) / block_inputs) *
           block_bytes(format);
}

bool keeps_scales(const Checkpoint& checkpoint, const Matrix& matrix, const MatrixFormat& format) {
    return format.quantized && matrix.inputs() % block_inputs == 0 &&
           std::ranges::all_of(matrix.parts, [&](const Linear& part) {
               const Element element = checkpoint.info(part.weights).element;
               return !part.inputs_first &&
                      (element == Element::q4 || (element == Element::q8 && format.bits == 8));
           });
}

void pack_matrix(const Checkpoint& checkpoint, const Matrix& matrix, const MatrixFormat& format,
                 std::span<const float> input_scales, std::span<std::byte> out) {
    const PanelWriter writer{format, input_scales, out, padded(matrix.outputs()) / panel_columns,
                             padded(matrix.inputs()) / block_inputs};
    if (matrix.parts.front().inputs_first)
        pack_by_input(checkpoint, matrix.parts.front(), writer);
    else
        pack_by_output(checkpoint, matrix, writer);
}

}  // namespace coild::model
