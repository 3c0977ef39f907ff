// The matrix products, against the weights as the device holds them.
#include <cmath>
#include <cstring>
#include <numeric>

#include "tests/catch.h"
#include "tests/kernels/support/checks.h"
#include "tests/oracle/formats.h"

namespace coild::tests {
namespace {

constexpr std::uint32_t most_rows = 13;

oracle::Vector sizes_of(oracle::Vector values) {
    for (double& value : values) value = std::abs(value);
    return values;
}

/// Writes random quantised rows and returns their values. The first two are at the ends of the
/// range, where a dot product with narrow sums would overflow.
oracle::Rows write_quantized_rows(Rig& rig, pipe::BufferId buffer, std::size_t inputs,
                                  std::mt19937& random) {
    oracle::Rows rows(most_rows);
    std::vector<kernels::QuantBlock> blocks;
    for (std::size_t r = 0; r < most_rows; r++) {
        while (rows[r].size() < inputs) {
            kernels::QuantBlock& block = blocks.emplace_back();
            block.scale = static_cast<float>(1 + random() % 1000) * 3e-5F;
            std::array<std::int8_t, kernels::block_inputs> quants{};
            for (std::int8_t& quant : quants) {
                quant = static_cast<std::int8_t>((r < 2 ? 254 * r : random() % 255) - 127);
                rows[r].push_back(quant * double{block.scale});
                block.sum += quant;
            }
            std::memcpy(block.quants, quants.data(), sizeof quants);
        }
    }
    rig.write(buffer, blocks);
    return rows;
}

oracle::Rows write_float_rows(Rig& rig, pipe::BufferId buffer, std::size_t inputs,
                              std::mt19937& random) {
    oracle::Rows rows;
    for (std::size_t r = 0; r < most_rows; r++)
        rows.push_back(random_floats(random, inputs, r == 1 ? 100 : 3));
    rig.write_rows(buffer, rows);
    return rows;
}

/// Turns each pair of columns into one, and their errors into that of the product.
void apply_gates(oracle::Vector& sums, oracle::Vector& errors) {
    for (std::size_t i = 0; i < sums.size(); i += 2) {
        errors[i / 2] = 2 * (errors[i] * std::abs(sums[i + 1]) + errors[i + 1] * std::abs(sums[i]));
        sums[i / 2] = oracle::gate({sums[i]}, {sums[i + 1]})[0];
    }
    sums.resize(sums.size() / 2);
}

void check_product(Rig& rig, const std::string& name) {
    const model::Format& format = rig.format(name);
    const pipe::Step& step = rig.step(name);
    const std::size_t inputs = step.params.inputs, outputs = step.params.outputs;
    const auto operand = [&](std::size_t i) { return step.operands.at(i).buffer; };
    const pipe::BufferId out = step.operands.back().buffer;

    std::mt19937 random(3);
    const oracle::Rows in = (format.is_quantized() ? write_quantized_rows : write_float_rows)(
        rig, operand(1), inputs, random);
    const oracle::Rows matrix =
        oracle::decode_panels(rig.read<std::byte>(operand(2)), format, inputs);
    oracle::Rows matrix_sizes;
    for (const oracle::Vector& row : matrix) matrix_sizes.push_back(sizes_of(row));
    const oracle::Vector bias = rig.read_rows(operand(3), 1, matrix.size())[0];

    oracle::Rows before, expected, tolerances;
    for (const oracle::Vector& row : in) {
        before.push_back(random_floats(random, outputs, 1));
        oracle::Vector sums = oracle::add(oracle::multiply(matrix, row), bias);
        // Each addition rounds a partial sum, which the sum of the terms' sizes bounds. The errors
        // have either sign, so they grow with the root of their number.
        oracle::Vector errors =
            oracle::add(oracle::multiply(matrix_sizes, sizes_of(row)), sizes_of(bias));
        for (double& size : errors) size = (size + 1) * float_rounding * (8 + std::sqrt(inputs));

        if (step.params.mode == kernels::output_gelu) sums = oracle::gelu(sums);
        if (step.params.mode == kernels::output_add) sums = oracle::add(sums, before.back());
        if (step.params.mode == kernels::output_gated) {
            apply_gates(sums, errors);
            std::fill(before.back().begin() + std::ssize(sums), before.back().end(), 0);
        }
        expected.push_back(sums);
        tolerances.push_back(errors);
    }

    for (std::uint32_t rows = 1; rows <= most_rows; rows++) {
        rig.write_rows(out, before);
        rig.gather(rows);
        rig.run(name);
        const oracle::Rows actual = rig.read_rows(out, most_rows, outputs);
        for (std::size_t r = 0; r < most_rows; r++) {
            CAPTURE(name, rows, r);
            if (r < rows)
                require_close(actual[r], expected[r], tolerances[r]);
            else
                require_close(actual[r], before[r], 0);
        }
    }
}

}  // namespace

TEST_CASE(
    "matmul stores, adds, gates or applies GELU to the products of its rows, and of no others") {
    const std::string family = EACH_FAMILY, format = EACH_FORMAT;
    CAPTURE(family, format);
    Rig& rig = Rig::shared(family, format);
    for (const char* name : {"layer0.qkv", "layer0.up", "layer0.down"}) check_product(rig, name);
}

TEST_CASE("logit multiplies its rows by the output head") {
    const std::string family = EACH_FAMILY, format = EACH_FORMAT;
    CAPTURE(family, format);
    Rig& rig = Rig::shared(family, format);
    check_product(rig, "logit");
}

}  // namespace coild::tests
