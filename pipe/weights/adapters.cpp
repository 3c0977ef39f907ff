#include "pipe/weights/adapters.h"

#include <cmath>
#include <cstring>

#include "model/io/error.h"
#include "model/quant/half.h"
#include "pipe/device/transfer.h"
#include "pipe/plan/adapter_table.h"
#include "pipe/plan/digest.h"
#include "pipe/weights/recipes.h"

namespace coild::pipe {
namespace {

/// Writes the buffer of one product's adapters, which must start as zeros.
struct TableWriter {
    const model::Matrix& matrix;
    std::span<const float> input_scales;  ///< Empty unless the product's inputs are balanced.
    std::uint32_t bits;
    std::span<std::byte> out;

    std::span<std::byte> from(std::uint32_t offset) const {
        return out.subspan(std::size_t{offset} * kernels::adapter_unit_bytes);
    }

    void set(std::uint32_t offset, std::size_t index, float value) const {
        constexpr float largest_f16 = 65504;
        if (!std::isfinite(value) || (bits == 16 && std::fabs(value) > largest_f16)) {
            model::fail("An adapter of {} has a value that is NaN or infinite, as f{}.",
                        matrix.parts.front().weights, bits);
        }
        const std::uint16_t half = model::narrow_to_f16(value);
        std::byte* place = &from(offset)[index * bits / 8];
        if (bits == 16)
            std::memcpy(place, &half, sizeof half);
        else
            std::memcpy(place, &value, sizeof value);
    }

    void write_a(const AdapterTable::Adapter& places, const model::Adapter& adapter) const {
        constexpr std::size_t run = 16, ranks = kernels::shrink_ranks;
        const std::size_t inputs = matrix.inputs(), runs = model::padded(inputs) / run;
        for (const auto& [name, first_rank] : places.first_ranks) {
            const std::vector<float>& a = adapter.at(name).a;
            for (std::size_t at = 0; at < a.size(); at++) {
                const std::size_t rank = first_rank + at / inputs, k = at % inputs;
                set(places.entry.shrink,
                    ((rank / ranks * runs + k / run) * ranks + rank % ranks) * run + k % run,
                    input_scales.empty() ? a[at] : a[at] * input_scales[k]);
            }
        }
    }

    void write_b(const AdapterTable::Adapter& places, const model::Adapter& adapter,
                 std::size_t panel) const {
        const kernels::AdapterPanel& part = places.panels[panel];
        for (const model::Matrix::Strand& strand : matrix.strands_in(panel)) {
            const auto found = adapter.find(strand.part->weights);
            if (found == adapter.end()) continue;
            const model::LoraPair& pair = found->second;
            const std::size_t first_rank = places.first_ranks.at(found->first);
            for (std::size_t i = 0; i < strand.outputs; i++) {
                const std::size_t column = strand.first_column + i * strand.step;
                const std::size_t first =
                    first_rank - (column % 2 == 0 ? part.first_even : part.first_odd);
                for (std::size_t j = 0; j < pair.rank; j++) {
                    set(part.expand, (first + j) * kernels::panel_columns + column,
                        pair.scale * pair.b[(strand.first_output + i) * pair.rank + j]);
                }
            }
        }
    }

    void write(std::size_t number, const AdapterTable::Adapter& places,
               const model::Adapter& adapter) const {
        copy(out.subspan(number * sizeof places.entry), std::as_bytes(std::span(&places.entry, 1)));
        copy(from(places.entry.panels), std::as_bytes(std::span(places.panels)));
        write_a(places, adapter);
        for (std::size_t panel = 0; panel < places.panels.size(); panel++)
            write_b(places, adapter, panel);
    }
};

std::string digest_of(const model::Adapter& adapter) {
    std::string text;
    for (const auto& [name, pair] : adapter) {
        text += fmt::format("{} {} {} {}\n", name, pair.scale,
                            checksum_of(std::as_bytes(std::span(pair.a))),
                            checksum_of(std::as_bytes(std::span(pair.b))));
    }
    return digest(text);
}

}  // namespace

void load_adapters(const Source& source, const Plan& plan, const Layout& layout,
                   const Arena& arena) {
    for (const MatrixSource& adapted : plan.adapted) {
        if (plan.buffers[adapted.buffer].is_elsewhere) continue;
        const AdapterTable table(adapted.matrix, layout);
        const std::vector<float> factors = adapted.balance == Balance::none
                                               ? std::vector<float>()
                                               : balance_factors(source.model.checkpoint, plan);
        std::vector<std::byte> bytes(table.bytes);
        const TableWriter writer{adapted.matrix, factors, layout.adapter_bits(), bytes};
        for (std::size_t number = 1; number < table.adapters.size(); number++)
            writer.write(number, table.adapters[number], *source.adapters[number - 1]);
        copy(arena.places()[adapted.buffer], std::span(bytes));
    }
}

std::vector<std::string> digests_of_adapters(const Source& source) {
    std::vector<std::string> digests;
    digests.reserve(source.adapters.size());
    for (const auto& adapter : source.adapters) digests.push_back(digest_of(*adapter));
    return digests;
}

}  // namespace coild::pipe
