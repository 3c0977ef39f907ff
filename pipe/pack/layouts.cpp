#include "pipe/pack/layouts.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "model/weights/panels.h"

namespace coild::pipe {
namespace {

constexpr std::uint64_t stored_columns = 64;

static_assert(model::panel_columns == stored_columns && model::block_inputs == WeightRun::length,
              "Another layout on the device needs another tag.");

constexpr std::array<model::MatrixFormat, 6> stored_formats{{{"f32", 32, false},
                                                             {"f16", 16, false},
                                                             {"bf16", 16, false},
                                                             {"q8", 8, true},
                                                             {"q6", 6, true},
                                                             {"q4", 4, true}}};

std::uint64_t stored_block_bytes(const model::MatrixFormat& format) {
    return stored_columns * (WeightRun::length * format.bits / 8 + (format.quantized ? 2 : 0));
}

std::uint64_t stored_panel_bytes(const model::MatrixFormat& format, std::uint64_t inputs) {
    return (inputs + 63) / 64 * 2 * stored_block_bytes(format);
}

template <typename T>
T stored_number(const std::byte* bytes, std::size_t index) {
    T number;
    std::memcpy(&number, bytes + index * sizeof number, sizeof number);
    return number;
}

/// The integers of a column's inputs 4 * quad to 4 * quad + 3, one in each byte.
std::uint32_t stored_quad(const std::byte* planes, std::uint32_t bits, std::size_t column,
                          std::size_t quad) {
    const auto plane = [&](std::size_t j) {
        return stored_number<std::uint32_t>(planes, j * stored_columns + column);
    };
    if (bits == 8) return plane(quad);
    if (bits == 4) return plane(quad / 2) >> (quad % 2 * 4) & 0x0f0f0f0f;
    if (quad < 6) return plane(quad) & 0x3f3f3f3f;
    const auto top = [&](std::size_t j) { return plane((quad - 6) * 3 + j) >> 6 & 0x03030303; };
    return top(0) | top(1) << 2 | top(2) << 4;
}

void decode_run(const std::byte* block, const model::MatrixFormat& format, std::size_t column,
                WeightRun& run) {
    const auto each = [&](const auto& weight) {
        for (std::size_t k = 0; k < WeightRun::length; k++) run.weights[k] = weight(k);
    };
    const auto half = [&](std::size_t k) -> std::uint32_t {
        return stored_number<std::uint16_t>(block, k * stored_columns + column);
    };
    if (format.quantized) {
        run.scale = model::widen_f16(half(0));
        each([&](std::size_t k) {
            const std::uint32_t quad =
                stored_quad(block + 2 * stored_columns, format.bits, column, k / 4);
            const int level =
                static_cast<int>(quad >> (k % 4 * 8) & 255) - (1 << (format.bits - 1));
            return run.scale * static_cast<float>(level);
        });
    } else if (format.bits == 32) {
        each([&](std::size_t k) {
            return stored_number<float>(block, k * stored_columns + column);
        });
    } else if (format.name == "f16") {
        each([&](std::size_t k) { return model::widen_f16(half(k)); });
    } else {
        each([&](std::size_t k) { return model::widen_bf16(half(k)); });
    }
}

void check_within(std::uint64_t first, std::size_t count, std::uint64_t size) {
    if (first > size || count > size - first)
        throw std::out_of_range("A read goes past the end of a packed tensor.");
}

}  // namespace

std::string panels_tag(const model::MatrixFormat& format) {
    return "panels-" + std::string(format.name);
}

std::optional<model::MatrixFormat> panels_format(std::string_view tag) {
    for (const model::MatrixFormat& format : stored_formats)
        if (panels_tag(format) == tag) return format;
    return std::nullopt;
}

std::uint64_t PackedTensor::elements() const {
    return std::reduce(info.shape.begin(), info.shape.end(), std::uint64_t{1}, std::multiplies());
}

std::uint64_t PackedTensor::end_bytes() const {
    if (!panels) return (first + (elements() - 1) * step + 1) * sizeof(float);
    const std::uint64_t last_panel = (first + (outputs() - 1) * step) / stored_columns;
    return (last_panel + 1) * stored_panel_bytes(*panels, inputs());
}

void TensorReader::read(std::uint64_t first, std::span<float> out) const {
    check_within(first, out.size(), tensor_->elements());
    if (out.empty()) return;
    if (!tensor_->panels) return read_plain(first, out);

    const std::uint64_t length = tensor_->info.shape[1], inputs = tensor_->inputs();
    const Range rows{first / length, (first + out.size() - 1) / length + 1}, whole_row{0, length};
    const bool by_input = tensor_->inputs_first;
    const auto place = [&](const WeightRun& run) {
        for (std::size_t k = 0; k < WeightRun::length && run.first_input + k < inputs; k++) {
            const std::uint64_t input = run.first_input + k;
            const std::uint64_t index =
                by_input ? input * length + run.output : run.output * length + input;
            if (index >= first && index - first < out.size()) out[index - first] = run.weights[k];
        }
    };
    for_each_run(by_input ? whole_row : rows, by_input ? rows : whole_row, place);
}

void TensorReader::read_scales(std::uint64_t first, std::span<float> out) const {
    const std::uint64_t inputs = tensor_->inputs(), runs = inputs / WeightRun::length;
    check_within(first, out.size(), tensor_->outputs() * runs);
    if (out.empty()) return;
    for_each_run({first / runs, (first + out.size() - 1) / runs + 1}, {0, inputs},
                 [&](const WeightRun& run) {
                     const std::uint64_t index =
                         run.output * runs + run.first_input / WeightRun::length;
                     if (index >= first && index - first < out.size())
                         out[index - first] = run.scale;
                 });
}

void TensorReader::for_each_run(Range outputs, Range inputs,
                                const std::function<void(const WeightRun&)>& visit) const {
    const model::MatrixFormat& format = tensor_->panels.value();
    const std::uint64_t block_bytes = stored_block_bytes(format);
    const std::uint64_t first_block = inputs.begin / WeightRun::length;
    const std::uint64_t blocks = (inputs.end - 1) / WeightRun::length + 1 - first_block;
    std::vector<std::byte> bytes(blocks * block_bytes);
    std::optional<std::uint64_t> panel;
    for (WeightRun run{outputs.begin}; run.output < outputs.end; run.output++) {
        const std::uint64_t column = tensor_->first + run.output * tensor_->step;
        if (panel != column / stored_columns) {
            panel = column / stored_columns;
            file_->read(offset_ + *panel * stored_panel_bytes(format, tensor_->inputs()) +
                            first_block * block_bytes,
                        bytes);
        }
        for (std::uint64_t block = 0; block < blocks; block++) {
            run.first_input = (first_block + block) * WeightRun::length;
            decode_run(&bytes[block * block_bytes], format, column % stored_columns, run);
            visit(run);
        }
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
