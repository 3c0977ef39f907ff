#include "model/weights/panels.h"

#include <algorithm>
#include <vector>

#include "model/io/error.h"

namespace coild::model {
namespace {

/// Fills `out` with a row of inputs for each of a panel's columns.
void read_panel(const Checkpoint& checkpoint, const Matrix& matrix, std::size_t panel,
                std::vector<float>& out) {
    const std::size_t length = matrix.inputs();
    out.assign(panel_columns * length, 0);
    std::vector<float> rows;
    for (const Matrix::Strand& strand : matrix.strands_in(panel)) {
        rows.resize(strand.outputs * length);
        checkpoint.read(strand.part->weights, strand.first_output * length, rows);
        for (std::size_t r = 0; r < strand.outputs; r++) {
            std::copy_n(&rows[r * length], length,
                        &out[(strand.first_column + r * strand.step) * length]);
        }
    }
}

/// Where the blocks of one matrix go.
struct PanelWriter {
    const PanelCodec& codec;
    std::span<const float> input_scales;
    std::span<std::byte> out;
    std::size_t panels, blocks;
    std::vector<Columns> block = std::vector<Columns>(codec.inputs());

    /// Encodes `block`, and clears it for the next.
    void write(std::size_t panel, std::size_t index) {
        for (std::size_t i = index * block.size(), k = 0;
             k < block.size() && i < input_scales.size(); i++, k++) {
            for (float& weight : block[k]) weight *= input_scales[i];
        }
        codec.encode(block, &out[(panel * blocks + index) * codec.block_bytes()]);
        std::ranges::fill(block, Columns{});
    }
};

void pack_by_input(const Checkpoint& checkpoint, const op::Linear& matrix, PanelWriter& writer) {
    const std::size_t length = writer.block.size();
    std::vector<float> strip(length * matrix.outputs);
    for (std::size_t index = 0; index < writer.blocks; index++) {
        const std::size_t first = std::min<std::size_t>(index * length, matrix.inputs);
        const std::size_t rows = std::min(length, matrix.inputs - first);
        checkpoint.read(matrix.weights, first * matrix.outputs,
                        {strip.data(), rows * matrix.outputs});
        for (std::size_t panel = 0; panel < writer.panels; panel++) {
            const std::size_t column = panel * panel_columns;
            for (std::size_t k = 0; k < rows; k++) {
                std::copy_n(&strip[k * matrix.outputs + column],
                            std::min(panel_columns, matrix.outputs - column),
                            writer.block[k].begin());
            }
            writer.write(panel, index);
        }
    }
}

void pack_by_output(const Checkpoint& checkpoint, const Matrix& matrix, PanelWriter& writer) {
    const std::size_t inputs = matrix.inputs();
    std::vector<float> strip;
    for (std::size_t panel = 0; panel < writer.panels; panel++) {
        read_panel(checkpoint, matrix, panel, strip);
        for (std::size_t index = 0; index < writer.blocks; index++) {
            const std::size_t first = std::min(index * writer.block.size(), inputs);
            const std::size_t length = std::min(writer.block.size(), inputs - first);
            for (std::size_t c = 0; c < panel_columns; c++) {
                for (std::size_t k = 0; k < length; k++)
                    writer.block[k][c] = strip[c * inputs + first + k];
            }
            writer.write(panel, index);
        }
    }
}

bool holds_blocks_of(const Checkpoint& checkpoint, const op::Linear& part, const Format& format) {
    const Coding *coding = format.coding(),
                 *stored = checkpoint.info(part.weights).format->coding();
    return coding != nullptr && stored != nullptr && coding->holds(*stored) && !part.inputs_first &&
           part.inputs % coding->inputs() == 0;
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
    if (!format.panels.fits(inputs())) {
        fail("{} has {} inputs, which are not whole blocks of {}.", parts.front().weights, inputs(),
             format.name);
    }
    return panels() * format.panels.panel_bytes(inputs());
}

bool keeps_quants(const Checkpoint& checkpoint, const Matrix& matrix, const Format& format) {
    return std::ranges::all_of(matrix.parts, [&](const op::Linear& part) {
        return holds_blocks_of(checkpoint, part, format);
    });
}

void repack_matrix(const ReadQuants& read, const Matrix& matrix, const Format& format,
                   std::span<std::byte> out) {
    const QuantPanels& panels = *format.panels.quants;
    const std::size_t length = format.panels.inputs(), blocks = padded(matrix.inputs()) / length;
    const std::size_t row_blocks = (matrix.inputs() + length - 1) / length;
    const Quants zeros = panels.coding->zeros();
    Quants quants;
    for (std::size_t panel = 0; panel < matrix.panels(); panel++) {
        const std::vector<Matrix::Strand> strands = matrix.strands_in(panel);
        std::vector<QuantBlocks> sources;
        std::size_t columns = 0;
        for (const Matrix::Strand& strand : strands) {
            sources.push_back(
                read(*strand.part, strand.first_output * row_blocks, strand.outputs * row_blocks));
            columns += strand.outputs;
        }
        for (std::size_t index = 0; index < blocks; index++) {
            std::byte* block = &out[(panel * blocks + index) * panels.block_bytes];
            for (std::size_t c = index < row_blocks ? columns : 0; c < panel_columns; c++)
                panels.put(zeros, c, block);
            for (std::size_t s = 0; s < strands.size() && index < row_blocks; s++) {
                for (std::size_t r = 0; sources[s] && r < strands[s].outputs; r++) {
                    sources[s](r * row_blocks + index, quants);
                    panels.put(quants, strands[s].first_column + r * strands[s].step, block);
                }
            }
        }
    }
}

void pack_matrix(const Checkpoint& checkpoint, const Matrix& matrix, const Format& format,
                 std::span<const float> input_scales, std::span<std::byte> out) {
    const auto is_kept = [&](const op::Linear& part) {
        return input_scales.empty() && holds_blocks_of(checkpoint, part, format);
    };
    if (!std::ranges::all_of(matrix.parts, is_kept)) {
        PanelWriter writer{format.panels, input_scales, out, matrix.panels(),
                           padded(matrix.inputs()) / format.panels.inputs()};
        if (matrix.parts.front().inputs_first)
            pack_by_input(checkpoint, matrix.parts.front(), writer);
        else
            pack_by_output(checkpoint, matrix, writer);
    }
    if (std::ranges::none_of(matrix.parts, is_kept)) return;
    const auto read = [&](const op::Linear& part, std::uint64_t first, std::size_t count) {
        return is_kept(part) ? checkpoint.read_quants(part.weights, first, count) : nullptr;
    };
    repack_matrix(read, matrix, format, out);
}

}  // namespace coild::model
