#include "model/weights/panels.h"

#include <algorithm>
#include <functional>
#include <vector>

namespace coild::model {
namespace {

/// Fills `out` with a row of `length` for each of a panel's columns, from `read(name, first, to)`.
template <typename Read>
void read_panel(const Matrix& matrix, std::size_t panel, std::size_t length, const Read& read,
                std::vector<float>& out) {
    out.assign(panel_columns * length, 0);
    std::vector<float> rows;
    for (const Matrix::Strand& strand : matrix.strands_in(panel)) {
        rows.resize(strand.outputs * length);
        read(strand.part->weights, strand.first_output * length, rows);
        for (std::size_t r = 0; r < strand.outputs; r++) {
            std::copy_n(&rows[r * length], length,
                        &out[(strand.first_column + r * strand.step) * length]);
        }
    }
}

/// Where the blocks of one matrix go.
struct PanelWriter {
    const Format& format;
    std::span<const float> input_scales;
    std::span<std::byte> out;
    std::size_t panels, blocks;

    void write(std::size_t panel, std::size_t index, Block& block, const Columns* scales) const {
        for (std::size_t i = index * block_inputs, k = 0;
             k < block_inputs && i < input_scales.size(); i++, k++) {
            for (float& weight : block[k]) weight *= input_scales[i];
        }
        const std::size_t bytes = format.panels->block_bytes();
        format.panels->encode(block, scales, &out[(panel * blocks + index) * bytes]);
    }
};

void pack_by_input(const Checkpoint& checkpoint, const op::Linear& matrix,
                   const PanelWriter& writer) {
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

std::vector<Matrix::Strand> Matrix::strands() const {
    if (interleaved && parts.size() == 1) {
        const std::size_t half = parts[0].outputs / 2;
        return {{&parts[0], 0, half, 0, 2}, {&parts[0], half, half, 1, 2}};
    }
    std::vector<Strand> all;
    std::size_t column = 0;
    for (const op::Linear& part : parts) {
        all.push_back({&part, 0, part.outputs, column, interleaved ? parts.size() : 1});
        column += interleaved ? 1 : part.outputs;
    }
    return all;
}

std::vector<Matrix::Strand> Matrix::strands_in(std::size_t panel) const {
    const std::size_t expert_panels = panels() / copies();
    const std::size_t expert = panel / expert_panels, start = panel % expert_panels * panel_columns;
    std::vector<Strand> inside;
    for (const Strand& strand : strands()) {
        const auto outputs_before = [&](std::size_t column) {
            const std::size_t beyond = std::max(column, strand.first_column) - strand.first_column;
            return std::min((beyond + strand.step - 1) / strand.step, strand.outputs);
        };
        const std::size_t first = outputs_before(start),
                          end = outputs_before(start + panel_columns);
        if (first == end) continue;
        inside.push_back({strand.part, expert * strand.part->outputs + strand.first_output + first,
                          end - first, strand.first_column + first * strand.step - start,
                          strand.step});
    }
    return inside;
}

std::uint32_t Matrix::outputs() const {
    std::uint32_t total = 0;
    for (const op::Linear& part : parts) total += part.outputs;
    return total;
}

std::uint32_t Matrix::copies() const {
    return std::max(parts.front().experts, 1U);
}

std::size_t Matrix::bytes(const Format& format) const {
    return panels() * format.panels->panel_bytes(inputs());
}

bool keeps_scales(const Checkpoint& checkpoint, const Matrix& matrix, const Format& format) {
    return format.is_quantized() && matrix.inputs() % block_inputs == 0 &&
           std::ranges::all_of(matrix.parts, [&](const op::Linear& part) {
               const Format& stored = *checkpoint.info(part.weights).format;
               return !part.inputs_first && stored.has_scales() &&
                      stored.on_device().panels->bits <= format.panels->bits;
           });
}

void pack_matrix(const Checkpoint& checkpoint, const Matrix& matrix, const Format& format,
                 std::span<const float> input_scales, std::span<std::byte> out) {
    const PanelWriter writer{format, input_scales, out, matrix.panels(),
                             padded(matrix.inputs()) / block_inputs};
    if (matrix.parts.front().inputs_first)
        pack_by_input(checkpoint, matrix.parts.front(), writer);
    else
        pack_by_output(checkpoint, matrix, writer);
}

}  // namespace coild::model
