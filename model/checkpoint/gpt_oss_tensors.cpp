#include "model/checkpoint/gpt_oss_tensors.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "model/io/error.h"

namespace coild::model {
namespace {

/// One tensor, as rows of equal length.
struct StoredRows {
    TensorInfo info;
    bool alternate = false;  ///< Whether the file interleaves each expert's gate and up rows.
    std::uint64_t length = 1;
    /// Both read whole rows, starting at row `row` of the file. `blocks` is set only for MXFP4, and
    /// gives the blocks in GGUF's layout.
    std::function<void(std::uint64_t row, std::span<float> out)> floats;
    std::function<void(std::uint64_t row, std::span<std::uint8_t> out)> blocks;
};

/// Reads `count` items from item `first` on, as if each expert had all its gate rows before its up
/// rows. A row has `length` items.
template <typename Item>
std::vector<Item> in_our_order(const StoredRows& rows,
                               const std::function<void(std::uint64_t, std::span<Item>)>& read,
                               std::uint64_t length, std::uint64_t first, std::uint64_t count) {
    const std::uint64_t step = rows.alternate ? 2 : 1, run = rows.info.shape.at(1) / step;
    std::vector<Item> items, stored;
    for (std::uint64_t row = first / length; row * length < first + count;) {
        const std::uint64_t wanted = (first + count - 1) / length + 1 - row;
        const std::uint64_t taken = std::min(wanted, run - row % run);
        stored.resize(((taken - 1) * step + 1) * length);
        read(row / (run * step) * run * step + row % run * step + row / run % step, stored);
        for (std::uint64_t r = 0; r < taken; r++)
            std::copy_n(&stored[r * step * length], length, std::back_inserter(items));
        row += taken;
    }
    return {items.data() + first % length, items.data() + first % length + count};
}

StoredRows bias_rows(const Checkpoint& stored, const std::string& name) {
    StoredRows rows{stored.info(name)};
    if (rows.info.shape.size() != 2) fail("{} must be [experts, outputs].", printable(name));
    rows.floats = [=](std::uint64_t row, std::span<float> out) { stored.read(name, row, out); };
    return rows;
}

/// One of our rows is a column in the file, so a whole expert's matrix is read at once and cached.
StoredRows transposed_rows(const Checkpoint& stored, const std::string& name) {
    StoredRows rows{stored.info(name)};
    std::vector<std::uint64_t>& shape = rows.info.shape;
    if (shape.size() != 3) fail("{} must be [experts, inputs, outputs].", printable(name));
    std::swap(shape[1], shape[2]);
    rows.length = shape[2];

    struct Kept {
        std::mutex mutex;
        std::uint64_t expert = 0;
        std::vector<float> matrix;
    };
    rows.floats = [=, kept = std::make_shared<Kept>()](std::uint64_t row, std::span<float> out) {
        const std::uint64_t outputs = shape[1], inputs = shape[2], count = out.size() / inputs;
        const std::scoped_lock lock(kept->mutex);
        if (kept->matrix.empty() || kept->expert != row / outputs) {
            std::vector<float> matrix(inputs * outputs);
            stored.read(name, row / outputs * matrix.size(), matrix);
            kept->expert = row / outputs;
            kept->matrix = std::move(matrix);
        }
        for (std::uint64_t i = 0; i < inputs; i++) {
            for (std::uint64_t r = 0; r < count; r++)
                out[r * inputs + i] = kept->matrix[i * outputs + row % outputs + r];
        }
        if (row + count == shape[0] * outputs) kept->matrix = std::vector<float>();
    };
    return rows;
}

/// In safetensors a byte holds two adjacent 4-bit values. In GGUF it holds values i and i + 16.
StoredRows mxfp4_rows(const FindBytes& find_bytes, const std::string& name) {
    const ByteTensor levels = find_bytes(name + "_blocks"), scales = find_bytes(name + "_scales");
    const std::vector<std::uint64_t> shape = scales.shape;
    if (shape.size() != 3 ||
        levels.shape != std::vector<std::uint64_t>{shape[0], shape[1], shape[2], 16})
        fail(
            "{0}_blocks must have 16 bytes for each of {0}_scales, which must be [experts, "
            "outputs, blocks].",
            printable(name));
    StoredRows rows{.info = {&format_named("mxfp4"), {shape[0], shape[1], shape[2] * 32}},
                    .length = shape[2] * 32};
    rows.blocks = [=](std::uint64_t row, std::span<std::uint8_t> out) {
        std::vector<std::uint8_t> exponents(out.size() / 17), pairs(exponents.size() * 16);
        scales.read(row * shape[2], exponents);
        levels.read(row * shape[2] * 16, pairs);
        for (std::size_t b = 0; b < exponents.size(); b++) {
            out[b * 17] = exponents[b];
            for (std::size_t i = 0; i < 8; i++) {
                const unsigned low = pairs[b * 16 + i], high = pairs[b * 16 + 8 + i];
                out[b * 17 + 1 + 2 * i] = static_cast<std::uint8_t>((low & 15) | high << 4);
                out[b * 17 + 2 + 2 * i] = static_cast<std::uint8_t>(low >> 4 | (high & 0xf0));
            }
        }
    };
    rows.floats = [blocks = rows.blocks](std::uint64_t row, std::span<float> out) {
        std::vector<std::uint8_t> bytes(out.size() / 32 * 17);
        blocks(row, bytes);
        mxfp4_blocks.decode(bytes.data(), out.size() / 32, out.data());
    };
    return rows;
}

struct GptOssTensors final : TensorSource {
    explicit GptOssTensors(Checkpoint from) : stored(std::move(from)) {}

    bool contains(const std::string& name) const override {
        return stacks.contains(name) || stored.contains(stored_name(name));
    }

    TensorInfo info(const std::string& name) const override {
        return stacks.contains(name) ? stacks.at(name).info : stored.info(stored_name(name));
    }

    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override {
        if (!stacks.contains(name)) return stored.read(stored_name(name), first, out);
        const StoredRows& rows = stacks.at(name);
        check_element_range(name, elements_of(rows), first, out.size());
        if (out.empty()) return;
        std::ranges::copy(in_our_order(rows, rows.floats, rows.length, first, out.size()),
                          out.begin());
    }

    QuantBlocks read_quants(const std::string& name, std::uint64_t first,
                            std::size_t count) const override {
        if (!stacks.contains(name) || !stacks.at(name).blocks)
            return TensorSource::read_quants(name, first, count);
        const StoredRows& rows = stacks.at(name);
        check_element_range(name, elements_of(rows) / 32, first, count);
        return [bytes = in_our_order(rows, rows.blocks, rows.length / 32 * 17, first * 17,
                                     count * 17)](std::size_t index, Quants& out) {
            mxfp4_blocks.unpack(&bytes[index * 17], out);
        };
    }

    static std::uint64_t elements_of(const StoredRows& rows) {
        return rows.info.shape[0] * rows.info.shape[1] * rows.length;
    }

    std::string stored_name(const std::string& name) const {
        return renamed.contains(name) ? renamed.at(name) : name;
    }

    Checkpoint stored;
    std::map<std::string, StoredRows> stacks;
    std::map<std::string, std::string> renamed;
};

}  // namespace

NamedTensors with_gpt_oss_stacks(const NamedTensors& tensors, const FindBytes& find_bytes) {
    const Checkpoint& stored = tensors.checkpoint;
    const auto source = std::make_shared<GptOssTensors>(stored);
    std::set<std::string> names = tensors.names;
    for (const std::string& name : tensors.names) {
        if (name.ends_with(".self_attn.sinks")) {
            names.erase(name);
            source->renamed[*names.insert(name + ".weight").first] = name;
        }
        const bool gated = name.ends_with(".experts.gate_up_proj_bias");
        if (!gated && !name.ends_with(".experts.down_proj_bias")) continue;

        const std::string stem = name.substr(0, name.rfind('_'));
        const auto add = [&](const char* suffix, StoredRows rows) {
            rows.alternate = gated;
            if (gated && rows.info.shape[1] % 2 != 0)
                fail("{} must have an even number of outputs.", printable(stem));
            source->stacks[*names.insert(stem + suffix).first] = std::move(rows);
        };
        add(".bias", bias_rows(stored, name));
        add(".weight",
            stored.contains(stem) ? transposed_rows(stored, stem) : mxfp4_rows(find_bytes, stem));
        for (const char* suffix : {"", "_bias", "_blocks", "_scales"}) names.erase(stem + suffix);
    }
    return {Checkpoint(source), std::move(names)};
}

}  // namespace coild::model
