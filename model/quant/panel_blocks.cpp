#include "model/quant/panel_blocks.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "model/quant/half.h"

namespace coild::model {
namespace {

static_assert(std::endian::native == std::endian::little, "Blocks are stored without swapping.");

template <typename T>
T number_at(const std::byte* bytes, std::size_t index) {
    T number;
    std::memcpy(&number, bytes + index * sizeof number, sizeof number);
    return number;
}

void encode_singles(const Columns& weights, std::byte* out) {
    std::memcpy(out, weights.data(), sizeof weights);
}

float decode_single(const std::byte* weight) {
    return number_at<float>(weight, 0);
}

template <std::uint16_t (*narrow)(float)>
void encode_halves(const Columns& weights, std::byte* out) {
    std::array<std::uint16_t, panel_columns> halves{};
    for (std::size_t c = 0; c < panel_columns; c++) halves[c] = narrow(weights[c]);
    std::memcpy(out, halves.data(), sizeof halves);
}

template <float (*widen)(std::uint32_t)>
float decode_half(const std::byte* weight) {
    return widen(number_at<std::uint16_t>(weight, 0));
}

// A quad is four consecutive unsigned numbers, one in each byte of a word. Quads of fewer than
// eight bits share the words of their planes, in pieces that a shift and a mask take out again.

constexpr std::size_t plane_bytes = panel_columns * 4;
constexpr std::uint32_t each_byte = 0x01010101;

/// Calls `piece(plane, place, first_bit, bits)` for each piece of a quad: those bits of its numbers
/// are that far up in the plane's bytes.
template <std::uint32_t bits, std::size_t planes>
[[gnu::always_inline]] inline void for_each_piece(std::size_t quad, const auto& piece) {
    if (bits == 6 && quad < planes) return piece(quad, 0, 0, 6);
    if (bits == 6) {
        for (std::size_t i = 0; i < 3; i++) piece((quad - planes) * 3 + i, 6, 2 * i, 2);
        return;
    }
    constexpr std::uint32_t low_bits = std::bit_floor(bits), in_a_plane = 8 / low_bits;
    piece(quad / in_a_plane, quad % in_a_plane * low_bits, 0, low_bits);
    if (bits != low_bits) piece(low_bits, quad, low_bits, 1);
}

constexpr std::size_t planes_for(std::size_t count, std::uint32_t bits) {
    return (count * bits + 31) / 32;
}

template <std::uint32_t bits, std::size_t count, int offset>
[[gnu::always_inline]] inline void put_numbers(const std::int8_t* numbers, std::byte* first_word) {
    std::array<std::uint8_t, count> raised;
    for (std::size_t i = 0; i < count; i++)
        raised[i] = static_cast<std::uint8_t>(numbers[i] + offset);
    const auto quads = std::bit_cast<std::array<std::uint32_t, count / 4>>(raised);
    std::array<std::uint32_t, planes_for(count, bits)> words{};
#pragma GCC unroll 8
    for (std::size_t quad = 0; quad < quads.size(); quad++) {
        for_each_piece<bits, words.size()>(
            quad, [&](auto plane, auto place, auto first, auto size) {
                words[plane] |= (quads[quad] >> first & ((1U << size) - 1) * each_byte) << place;
            });
    }
    for (std::size_t plane = 0; plane < words.size(); plane++)
        std::memcpy(first_word + plane * plane_bytes, &words[plane], 4);
}

template <std::uint32_t bits, std::size_t count, int offset>
void get_numbers(const std::byte* first_word, std::int8_t* numbers) {
    for (std::size_t i = 0; i < count; i++) {
        int number = 0;
        for_each_piece<bits, planes_for(count, bits)>(
            i / 4, [&](auto plane, auto place, auto first, auto size) {
                const int byte = std::to_integer<int>(first_word[plane * plane_bytes + i % 4]);
                number |= (byte >> place & ((1 << size) - 1)) << first;
            });
        numbers[i] = static_cast<std::int8_t>(number - offset);
    }
}

constexpr std::size_t scale_bytes(const Coding& coding) {
    return coding.scale_is_exponent ? 1 : 2;
}

constexpr std::size_t factors_at(const Coding& coding) {
    return panel_columns * (scale_bytes(coding) + (coding.has_minimum ? 2 : 0));
}

/// Where the planes of the inputs from `first` on start.
constexpr std::size_t levels_at(const Coding& coding, std::size_t first) {
    const std::size_t factor_planes = planes_for(coding.factor_count(), coding.factor_bits);
    return factors_at(coding) + (factor_planes + first / block_inputs * coding.bits) * plane_bytes;
}

template <const Coding& coding>
void put_quants(const Quants& quants, std::size_t column, std::byte* block) {
    std::memcpy(block + column * scale_bytes(coding), &quants.scale, scale_bytes(coding));
    if (coding.has_minimum) std::memcpy(block + (panel_columns + column) * 2, &quants.minimum, 2);
    if constexpr (coding.is_superblock()) {
        put_numbers<coding.factor_bits, coding.factor_count(), coding.factor_offset()>(
            quants.factors.data(), block + factors_at(coding) + column * 4);
    }
    for (std::size_t k = 0; k < coding.inputs(); k += block_inputs) {
        put_numbers<coding.bits, block_inputs, coding.level_offset()>(
            &quants.levels[k], block + levels_at(coding, k) + column * 4);
    }
}

template <const Coding& coding>
Quants get_quants(const std::byte* block, std::size_t column) {
    Quants quants;
    std::memcpy(&quants.scale, block + column * scale_bytes(coding), scale_bytes(coding));
    if (coding.has_minimum)
        quants.minimum = number_at<std::uint16_t>(block, panel_columns + column);
    if constexpr (coding.is_superblock()) {
        get_numbers<coding.factor_bits, coding.factor_count(), coding.factor_offset()>(
            block + factors_at(coding) + column * 4, quants.factors.data());
    }
    for (std::size_t k = 0; k < coding.inputs(); k += block_inputs) {
        get_numbers<coding.bits, block_inputs, coding.level_offset()>(
            block + levels_at(coding, k) + column * 4, &quants.levels[k]);
    }
    return quants;
}

template <const Coding& coding>
constexpr QuantPanels panels_of{&coding, levels_at(coding, coding.inputs()), put_quants<coding>,
                                get_quants<coding>};

bool has_full_exponent(std::span<const std::byte> floats, const FloatPanels& type) {
    const auto [upper, lower] = type.exponent_masks;
    std::uint32_t found = 0;
    for (std::size_t i = 0; i < floats.size() / 4; i++) {
        const auto word = number_at<std::uint32_t>(floats.data(), i);
        found |= (word & upper) == upper || (word & lower) == lower ? 1 : 0;
    }
    return found != 0;
}

}  // namespace

constinit const FloatPanels f32_panels{32, {0x7f800000, 0x7f800000}, encode_singles, decode_single};
constinit const FloatPanels f16_panels{
    16, {0x7c000000, 0x7c00}, encode_halves<narrow_to_f16>, decode_half<widen_f16>};
constinit const FloatPanels bf16_panels{
    16, {0x7f800000, 0x7f80}, encode_halves<narrow_to_bf16>, decode_half<widen_bf16>};
constinit const QuantPanels q8_panels = panels_of<coding::q8>;
constinit const QuantPanels q6_panels = panels_of<coding::q6>;
constinit const QuantPanels q5_0_panels = panels_of<coding::q5_0>;
constinit const QuantPanels q5_1_panels = panels_of<coding::q5_1>;
constinit const QuantPanels q4_panels = panels_of<coding::q4>;
constinit const QuantPanels q4_1_panels = panels_of<coding::q4_1>;
constinit const QuantPanels q6_k_panels = panels_of<coding::q6_k>;
constinit const QuantPanels q5_k_panels = panels_of<coding::q5_k>;
constinit const QuantPanels q4_k_panels = panels_of<coding::q4_k>;
constinit const QuantPanels q3_k_panels = panels_of<coding::q3_k>;
constinit const QuantPanels q2_k_panels = panels_of<coding::q2_k>;
constinit const QuantPanels iq4_nl_panels = panels_of<coding::iq4_nl>;
constinit const QuantPanels iq4_xs_panels = panels_of<coding::iq4_xs>;
constinit const QuantPanels mxfp4_panels = panels_of<coding::mxfp4>;

void PanelCodec::encode(std::span<const Columns> weights, std::byte* block) const {
    if (floats != nullptr) {
        for (std::size_t k = 0; k < block_inputs; k++)
            floats->encode(weights[k], block + k * panel_columns * bits() / 8);
        return;
    }
    thread_local std::array<Quants, panel_columns> columns;  // Too large to clear for each block.
    quantize(*quants->coding, weights, columns);
    for (std::size_t c = 0; c < panel_columns; c++) quants->put(columns[c], c, block);
}

void PanelCodec::decode(const std::byte* block, std::size_t column, float* out) const {
    if (quants != nullptr) return quants->coding->dequantize(quants->get(block, column), out);
    for (std::size_t k = 0; k < block_inputs; k++)
        out[k] = floats->decode(block + (k * panel_columns + column) * bits() / 8);
}

bool PanelCodec::all_finite(std::span<const std::byte> bytes) const {
    if (floats != nullptr) return !has_full_exponent(bytes, *floats);
    for (std::size_t start = 0; start < bytes.size(); start += block_bytes()) {
        const auto scales = bytes.subspan(start, factors_at(*quants->coding));
        if (quants->coding->scale_is_exponent ? std::ranges::count(scales, std::byte{255}) != 0
                                              : has_full_exponent(scales, f16_panels))
            return false;
    }
    return true;
}

}  // namespace coild::model
