#include "pipe/pack/packed_tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "model/weights/panels.h"

namespace coild::pipe {
namespace {

using model::panel_columns;

void check_within(std::uint64_t first, std::size_t count, std::uint64_t size) {
    if (first > size || count > size - first)
        throw std::out_of_range("A read goes past the end of a packed tensor.");
}

}  // namespace

std::string panels_tag(const model::Format& format, bool experts) {
    return (experts ? "experts-" : "panels-") + std::string(format.name);
}

std::string PackedTensor::layout_tag() const {
    return panels != nullptr ? panels_tag(*panels, is_stack()) : std::string(plain_tag);
}

std::uint64_t PackedTensor::elements() const {
    return std::reduce(info.shape.begin(), info.shape.end(), std::uint64_t{1}, std::multiplies());
}

std::uint64_t PackedTensor::column_of(std::uint64_t output) const {
    if (!is_stack() && !halves) return first + output * step;
    const std::uint64_t each = info.shape[is_stack() ? 1 : 0], own = output % each, half = each / 2;
    return output / each * model::padded(each) + (halves ? own % half * 2 + own / half : own);
}

std::uint64_t PackedTensor::end_bytes() const {
    if (panels == nullptr) return (first + (elements() - 1) * step + 1) * sizeof(float);
    return (column_of(outputs() - 1) / panel_columns + 1) * panels->panels.panel_bytes(inputs());
}

void TensorReader::read(std::uint64_t first, std::span<float> out) const {
    check_within(first, out.size(), tensor_->elements());
    if (out.empty()) return;
    if (tensor_->panels == nullptr) return read_plain(first, out);

    const std::uint64_t length = tensor_->info.shape.back(), inputs = tensor_->inputs();
    const Range rows{first / length, (first + out.size() - 1) / length + 1}, whole_row{0, length};
    const bool by_input = tensor_->inputs_first;
    const model::PanelCodec& codec = tensor_->panels->panels;
    std::vector<float> weights(codec.inputs());
    const auto place = [&](std::uint64_t output, std::uint64_t number, const std::byte* block,
                           std::size_t column) {
        codec.decode(block, column, weights.data());
        for (std::uint64_t k = 0, input = number * weights.size();
             k < weights.size() && input < inputs; k++, input++) {
            const std::uint64_t index =
                by_input ? input * length + output : output * length + input;
            if (index >= first && index - first < out.size()) out[index - first] = weights[k];
        }
    };
    for_each_block(by_input ? whole_row : rows, by_input ? rows : whole_row, place);
}

model::QuantBlocks TensorReader::read_quants(std::uint64_t first, std::size_t count) const {
    const model::PanelCodec& codec = tensor_->panels->panels;
    const std::uint64_t inputs = tensor_->inputs(), row_blocks = (inputs - 1) / codec.inputs() + 1;
    check_within(first, count, tensor_->outputs() * row_blocks);
    std::vector<model::Quants> blocks(count);
    const auto keep = [&](std::uint64_t output, std::uint64_t number, const std::byte* block,
                          std::size_t column) {
        const std::uint64_t index = output * row_blocks + number;
        if (index >= first && index - first < count)
            blocks[index - first] = codec.quants->get(block, column);
    };
    for_each_block({first / row_blocks, (first + count + row_blocks - 1) / row_blocks}, {0, inputs},
                   keep);
    return [blocks = std::move(blocks)](std::size_t i, model::Quants& out) { out = blocks[i]; };
}

void TensorReader::for_each_block(Range outputs, Range inputs, const Visit& visit) const {
    const model::PanelCodec& codec = tensor_->panels->panels;
    const std::uint64_t block_bytes = codec.block_bytes();
    const std::uint64_t first_block = inputs.begin / codec.inputs();
    const std::uint64_t blocks = (inputs.end - 1) / codec.inputs() + 1 - first_block;
    std::vector<std::byte> bytes(blocks * block_bytes);
    std::optional<std::uint64_t> panel;
    for (std::uint64_t output = outputs.begin; output < outputs.end; output++) {
        const std::uint64_t column = tensor_->column_of(output);
        if (panel != column / panel_columns) {
            panel = column / panel_columns;
            file_->read(
                offset_ + *panel * codec.panel_bytes(tensor_->inputs()) + first_block * block_bytes,
                bytes);
        }
        for (std::uint64_t block = 0; block < blocks; block++)
            visit(output, first_block + block, &bytes[block * block_bytes], column % panel_columns);
    }
}

void TensorReader::read_plain(std::uint64_t first, std::span<float> out) const {
    const std::uint64_t step = tensor_->step;
    const std::uint64_t start = offset_ + (tensor_->first + first * step) * sizeof(float);
    if (step == 1) return file_->read(start, std::as_writable_bytes(out));
    std::vector<float> spread((out.size() - 1) * step + 1);
    file_->read(start, std::as_writable_bytes(std::span(spread)));
    for (std::size_t i = 0; i < out.size(); i++) out[i] = spread[i * step];
}

}  // namespace coild::pipe
