#include "tests/oracle/formats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>

namespace coild::tests::oracle {
namespace {

constexpr std::size_t panel_width = 64, segment_length = 256;

template <typename T>
T element(const std::byte* bytes, std::size_t index) {
    T value;
    std::memcpy(&value, bytes + index * sizeof value, sizeof value);
    return value;
}

/// A line of the specification's table.
struct Specification {
    std::size_t block_bytes, block_length, bits;
    bool has_minimum = false;
    std::size_t group_length = 32, factor_bits = 0, factor_planes = 0;
    std::vector<int> table;
};

const Specification& specification_of(const model::Format& format) {
    static const std::vector iq4{-127, -104, -83, -65, -49, -35, -22, -10,
                                 1,    13,   25,  38,  53,  69,  89,  113};
    static const std::vector fp4{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    static const std::map<std::string_view, Specification> all{
        {"f32", {8192, 32, 32}},
        {"f16", {4096, 32, 16}},
        {"bf16", {4096, 32, 16}},
        {"q8", {2176, 32, 8}},
        {"q6", {1664, 32, 6}},
        {"q5_0", {1408, 32, 5}},
        {"q4", {1152, 32, 4}},
        {"q5_1", {1536, 32, 5, true}},
        {"q4_1", {1280, 32, 4, true}},
        {"iq4_nl", {1152, 32, 4, false, 32, 0, 0, iq4}},
        {"mxfp4", {1088, 32, 4, false, 32, 0, 0, fp4}},
        {"q6_k", {13440, 256, 6, false, 16, 8, 4}},
        {"q5_k", {11264, 256, 5, true, 32, 6, 3}},
        {"q4_k", {9216, 256, 4, true, 32, 6, 3}},
        {"q3_k", {7040, 256, 3, false, 16, 6, 3}},
        {"q2_k", {5376, 256, 2, true, 16, 4, 4}},
        {"iq4_xs", {8832, 256, 4, false, 32, 6, 2, iq4}}};
    return all.at(format.name);
}

/// Number i of a column, among the numbers of `bits` bits that `planes` planes hold.
int stored_number(const std::byte* start, std::size_t planes, std::size_t bits, std::size_t i,
                  std::size_t column) {
    const auto plane = [&](std::size_t j) {
        return std::to_integer<int>(start[256 * j + 4 * column + i % 4]);
    };
    const std::size_t n = i / 4;
    const auto two = [&] { return plane(n / 4) >> n % 4 * 2 & 3; };
    const auto four = [&] { return n % 2 == 0 ? plane(n / 2) % 16 : plane(n / 2) / 16; };
    if (bits == 2) return two();
    if (bits == 3) return two() + (plane(2) >> n & 1) * 4;
    if (bits == 4) return four();
    if (bits == 5) return four() + (plane(4) >> n & 1) * 16;
    if (bits == 8) return plane(n);
    if (n < planes) return plane(n) % 64;
    const std::size_t j = 3 * (n - planes);
    return plane(j) / 64 + plane(j + 1) / 64 * 4 + plane(j + 2) / 64 * 16;
}

/// A weight is `scale * multiple - minimum * minimum_multiple`.
struct Weight {
    double scale = 0, minimum = 0;
    int multiple = 1, minimum_multiple = 1;
};

Weight stored_weight(std::span<const std::byte> bytes, const model::Format& format,
                     std::size_t inputs, std::size_t input, std::size_t output) {
    const Specification& spec = specification_of(format);
    const std::size_t k = input % spec.block_length, column = output % panel_width;
    const std::byte* block =
        &bytes[(output / panel_width * inputs + input) / spec.block_length * spec.block_bytes];
    if (spec.bits == 32) return {element<float>(block, k * panel_width + column)};
    if (spec.bits == 16) {
        const auto bits = element<std::uint16_t>(block, k * panel_width + column);
        return {format.name == "f16" ? f16_value(bits) : bf16_value(bits)};
    }

    Weight weight{f16_value(element<std::uint16_t>(block, column))};
    const std::byte* factors = block + (spec.has_minimum ? 256 : 128);
    if (spec.has_minimum) weight.minimum = f16_value(element<std::uint16_t>(block, 64 + column));
    if (format.name == "mxfp4") {
        const int exponent = element<std::uint8_t>(block, column);
        weight.scale = exponent == 255 ? INFINITY : std::ldexp(1, exponent - 128);
        factors = block + 64;
    }
    const auto centred = [&](int number, std::size_t bits) {
        return spec.has_minimum ? number : number - (1 << (bits - 1));
    };
    const std::byte* levels = factors + 256 * (spec.factor_planes + k / 32 * spec.bits);
    const int stored = stored_number(levels, spec.bits, spec.bits, k % 32, column);
    weight.multiple = spec.table.empty() ? centred(stored, spec.bits) : spec.table[stored];
    if (spec.factor_bits == 0) return weight;

    const auto factor = [&](std::size_t i) {
        return centred(stored_number(factors, spec.factor_planes, spec.factor_bits, i, column),
                       spec.factor_bits);
    };
    weight.multiple *= factor(k / spec.group_length);
    if (spec.has_minimum) weight.minimum_multiple = factor((256 + k) / spec.group_length);
    return weight;
}

std::size_t outputs_of(std::span<const std::byte> bytes, const model::Format& format,
                       std::size_t inputs) {
    const Specification& spec = specification_of(format);
    return bytes.size() / (inputs / spec.block_length * spec.block_bytes) * panel_width;
}

}  // namespace

double f16_value(std::uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 0) size = std::ldexp(fraction, -24);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 != 0 ? -size : size;
}

double bf16_value(std::uint16_t bits) {
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

double round_to_f16(double value) {
    const double spacing = std::ldexp(1, std::max(std::ilogb(value), -14) - 10);
    return std::nearbyint(value / spacing) * spacing;
}

Rows decode_panels(std::span<const std::byte> bytes, const model::Format& format,
                   std::size_t inputs) {
    Rows matrix(outputs_of(bytes, format, inputs), Vector(inputs));
    for (std::size_t out = 0; out < matrix.size(); out++) {
        for (std::size_t in = 0; in < inputs; in++) {
            const Weight weight = stored_weight(bytes, format, inputs, in, out);
            matrix[out][in] =
                weight.scale * weight.multiple - weight.minimum * weight.minimum_multiple;
        }
    }
    return matrix;
}

std::vector<float> exact_products(std::span<const std::byte> bytes, const model::Format& format,
                                  const ScaledRow& row) {
    const Specification& spec = specification_of(format);
    const std::size_t inputs = row.values.size(), length = spec.bits > 8 ? 1 : spec.block_length;
    std::vector<float> totals(outputs_of(bytes, format, inputs));
    for (std::size_t out = 0; out < totals.size(); out++) {
        float segment = 0;
        for (std::size_t first = 0; first < inputs; first += length) {
            Weight weight;
            double exact_dot = 0, exact_sum = 0;
            for (std::size_t in = first; in < first + length; in++) {
                weight = stored_weight(bytes, format, inputs, in, out);
                exact_dot += weight.multiple * row.values[in];
                exact_sum += weight.minimum_multiple * row.values[in];
            }
            const auto dot = static_cast<float>(exact_dot), sum = static_cast<float>(exact_sum);
            const auto scale = static_cast<float>(weight.scale),
                       minimum = static_cast<float>(weight.minimum);
            const auto row_scale = static_cast<float>(row.scales[first]);
            if (length == segment_length) {
                totals[out] =
                    std::fma(std::fma(sum, -minimum, dot * scale), row_scale, totals[out]);
                continue;
            }
            segment =
                std::fma(-minimum, sum * row_scale, std::fma(dot, scale * row_scale, segment));
            if ((first + length) % segment_length == 0 || first + length == inputs)
                totals[out] += std::exchange(segment, 0);
        }
    }
    return totals;
}

}  // namespace coild::tests::oracle
