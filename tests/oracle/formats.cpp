#include "tests/oracle/formats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace coild::tests::oracle {
namespace {

constexpr std::size_t panel_width = 64, block_length = 32;

template <typename T>
T element(const std::byte* bytes, std::size_t index) {
    T value;
    std::memcpy(&value, bytes + index * sizeof value, sizeof value);
    return value;
}

int stored_quant(const std::byte* block, std::uint32_t bits, std::size_t input,
                 std::size_t column) {
    const auto plane = [&](std::size_t j) {
        return std::to_integer<int>(block[panel_width * (2 + 4 * j) + 4 * column + input % 4]);
    };
    const std::size_t quad = input / 4;
    if (bits == 8) return plane(quad);
    if (bits == 4) return quad % 2 == 0 ? plane(quad / 2) % 16 : plane(quad / 2) / 16;
    if (quad < 6) return plane(quad) % 64;
    const std::size_t first = quad == 6 ? 0 : 3;
    return plane(first) / 64 + plane(first + 1) / 64 * 4 + plane(first + 2) / 64 * 16;
}

double stored_weight(const std::byte* block, const model::Format& format, std::size_t input,
                     std::size_t column) {
    if (format.is_quantized()) {
        return f16_value(element<std::uint16_t>(block, column)) *
               (stored_quant(block, format.panels->bits, input, column) -
                (1 << (format.panels->bits - 1)));
    }
    const std::size_t index = input * panel_width + column;
    if (format.panels->bits == 32) return element<float>(block, index);
    return (format.name == "f16" ? f16_value : bf16_value)(element<std::uint16_t>(block, index));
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
    const std::size_t block_size =
        panel_width * (block_length * format.panels->bits / 8 + (format.is_quantized() ? 2 : 0));
    const std::size_t panel_size = inputs / block_length * block_size;
    Rows matrix(bytes.size() / panel_size * panel_width, Vector(inputs));
    for (std::size_t out = 0; out < matrix.size(); out++) {
        for (std::size_t in = 0; in < inputs; in++) {
            const std::byte* block =
                &bytes[out / panel_width * panel_size + in / block_length * block_size];
            matrix[out][in] = stored_weight(block, format, in % block_length, out % panel_width);
        }
    }
    return matrix;
}

}  // namespace coild::tests::oracle
