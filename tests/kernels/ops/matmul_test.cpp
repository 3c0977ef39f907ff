// The matrix products, against the weights as the device holds them.
#include <cmath>

#include "tests/catch.h"
#include "tests/kernels/support/checks.h"
#include "tests/oracle/formats.h"

namespace coild::tests {
namespace {

/// Enough for each form of the product that kernels/cpu/tiles.cl keeps for many rows, and a rest.
std::uint32_t rows_to_check(const Rig& rig) {
    return std::min(rig.layout().max_rows, 35U);
}

/// Writes random quantised rows. The first two are at the ends of the range, where a dot product
/// with narrow sums would overflow.
std::vector<oracle::ScaledRow> write_quantized_rows(Rig& rig, pipe::BufferId buffer,
                                                    std::size_t inputs, bool superblocks,
                                                    std::mt19937& random) {
    std::vector<oracle::ScaledRow> rows(rows_to_check(rig));
    std::vector<kernels::QuantBlocks> segments;
    for (std::size_t r = 0; r < rows.size(); r++) {
        for (std::size_t first = 0; first < inputs; first += 256) {
            std::array<float, 8> scales{};
            for (float& scale : scales) scale = static_cast<float>(1 + random() % 1000) * 3e-5F;
            std::array<std::int8_t, 256> quants{};
            for (std::size_t i = 0; i < quants.size() && first + i < inputs; i++) {
                quants[i] = static_cast<std::int8_t>((r < 2 ? 254 * r : random() % 255) - 127);
                rows[r].values.push_back(quants[i]);
                rows[r].scales.push_back(scales[superblocks ? 0 : i / 32]);
            }
            segments.push_back(quantized_segment(quants, scales, superblocks));
        }
    }
    rig.write(buffer, segments);
    return rows;
}

std::vector<oracle::ScaledRow> write_float_rows(Rig& rig, pipe::BufferId buffer, std::size_t inputs,
                                                std::mt19937& random) {
    oracle::Rows values;
    std::vector<oracle::ScaledRow> rows;
    for (std::size_t r = 0; r < rows_to_check(rig); r++) {
        values.push_back(random_floats(random, inputs, r == 1 ? 100 : 3));
        rows.push_back({values.back(), oracle::Vector(inputs, 1)});
    }
    rig.write_rows(buffer, values);
    return rows;
}

/// What a product's mode makes of its sums. Storing and adding are exact.
oracle::Vector apply_mode(std::uint32_t mode, const oracle::Vector& sums,
                          const oracle::Vector& before) {
    if (mode == kernels::output_gelu) return oracle::gelu(sums);
    oracle::Vector results = sums;
    for (std::size_t i = 0; i < sums.size(); i++) {
        if (mode == kernels::output_add) results[i] = static_cast<float>(sums[i] + before[i]);
        if (mode == kernels::output_gated && i % 2 == 0)
            results[i / 2] = oracle::gate({sums[i]}, {sums[i + 1]})[0];
    }
    results.resize(mode == kernels::output_gated ? sums.size() / 2 : sums.size());
    return results;
}

void check_product(Rig& rig, const pipe::Step& step) {
    const model::Format& format = rig.format(step.name);
    const std::size_t inputs = step.params.inputs, outputs = step.params.outputs;
    const auto operand = [&](std::size_t i) { return step.operands.at(i).buffer; };
    const pipe::BufferId out = step.operands.back().buffer;
    const bool exact =
        step.params.mode == kernels::output_store || step.params.mode == kernels::output_add;

    std::mt19937 random(3);
    const std::vector<oracle::ScaledRow> in =
        format.is_quantized() ? write_quantized_rows(rig, operand(1), inputs,
                                                     format.coding()->is_superblock(), random)
                              : write_float_rows(rig, operand(1), inputs, random);
    const auto matrix = rig.read<std::byte>(operand(2));
    const auto bias = rig.read<float>(operand(3));

    oracle::Rows before, expected, tolerances;
    for (const oracle::ScaledRow& row : in) {
        oracle::Vector sums;
        for (const float sum : oracle::exact_products(matrix, format, row))
            sums.push_back(sum + bias[sums.size()]);
        before.push_back(random_floats(random, outputs, 1));
        expected.push_back(apply_mode(step.params.mode, sums, before.back()));
        std::fill(before.back().begin() + std::ssize(expected.back()), before.back().end(), 0);
        oracle::Vector& errors = tolerances.emplace_back();
        for (const double value : expected.back())
            errors.push_back(exact ? 0 : 16 * float_rounding * (1 + std::abs(value)));
    }

    const std::uint32_t most_rows = rows_to_check(rig);
    for (std::uint32_t rows = 1; rows <= most_rows; rows++) {
        rig.write_rows(out, before);
        rig.gather(rows);
        rig.run(step.name);
        const oracle::Rows actual = rig.read_rows(out, most_rows, outputs);
        for (std::size_t r = 0; r < most_rows; r++) {
            CAPTURE(step.name, format.name, rows, r);
            if (r < rows)
                require_close(actual[r], expected[r], tolerances[r]);
            else
                require_close(actual[r], before[r], 0);
        }
    }
}

void check_products(Rig& rig, bool of_every_layer) {
    for (const pipe::Step& step : rig.machine().plan.steps) {
        if (step.params.kernel_id == kernels::kernel_matmul &&
            (of_every_layer || !step.name.starts_with("layer1")))
            check_product(rig, step);
    }
}

}  // namespace

TEST_CASE("matmul gives the oracle's sums to the last bit, for its rows and no others") {
    const std::string family = EACH_FAMILY, format = EACH_FORMAT;
    CAPTURE(family, format);
    check_products(Rig::shared(family, format), false);
}

TEST_CASE("matmul gives the oracle's sums in every format of GGUF files", "[instructions]") {
    check_products(Rig::shared("cpu", "mixed"), true);
}

TEST_CASE("The GPU's matmul gives the oracle's sums in every format of GGUF files") {
    check_products(Rig::shared("gpu", "mixed"), true);
}

}  // namespace coild::tests
