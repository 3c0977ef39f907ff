#include "model/quant/quantize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "model/quant/half.h"

namespace coild::model {
namespace {

using Rows = std::span<const Columns>;

/// For each column of a group, a weight is about `scales * level - minimums`.
struct Fit {
    Columns scales{}, minimums{};
};

/// The integers of some number of bits, from -offset on.
struct IntegerRange {
    IntegerRange(std::uint32_t bits, int offset)
        : lowest(static_cast<float>(-offset)),
          highest(static_cast<float>((1 << bits) - 1 - offset)) {}

    /// NaN gives the lowest.
    float nearest(float value) const {
        constexpr float rounder = 0x1.8p23F;
        const float raised = value > lowest ? value : lowest;
        return ((raised < highest ? raised : highest) + rounder) - rounder;
    }

    float lowest, highest;
};

/// Returns the table's level nearest to each value. With `places`, it returns that level's index.
Columns nearest_in_table(const Coding::Table& table, const Columns& values, bool places) {
    Columns found{}, distances;
    distances.fill(INFINITY);
    for (std::size_t i = 0; i < table.size(); i++) {
        const float level = table[i], result = places ? static_cast<float>(i) : level;
        for (std::size_t c = 0; c < panel_columns; c++) {
            const float distance = std::fabs(values[c] - level);
            found[c] = distance < distances[c] ? result : found[c];
            distances[c] = std::min(distances[c], distance);
        }
    }
    return found;
}

/// Rounds `(row + minimums) * factors` to the coding's levels.
[[gnu::always_inline]] inline Columns round_row(const Coding& coding, const Columns& row,
                                                const Columns& minimums, const Columns& factors,
                                                bool places = false) {
    const IntegerRange range(coding.bits, coding.level_offset());
    Columns levels;
    if (coding.table == nullptr) {
        for (std::size_t c = 0; c < panel_columns; c++)
            levels[c] = range.nearest((row[c] + minimums[c]) * factors[c]);
        return levels;
    }
    for (std::size_t c = 0; c < panel_columns; c++) levels[c] = row[c] * factors[c];
    return nearest_in_table(*coding.table, levels, places);
}

/// The number of largest magnitude in each column.
Columns extremes_of(Rows rows) {
    Columns extremes{};
    for (const Columns& row : rows) {
        for (std::size_t c = 0; c < panel_columns; c++)
            extremes[c] = std::fabs(row[c]) > std::fabs(extremes[c]) ? row[c] : extremes[c];
    }
    return extremes;
}

/// The negative levels reach further than the positive ones, so the weight of largest magnitude is
/// put near the lowest level. Of eight such fits, the one with the least squared error is taken.
Fit fit_signed(const Coding& coding, Rows rows) {
    const bool even = coding.table == nullptr;
    const auto reach = static_cast<float>(even ? coding.level_offset() : -coding.table->front());
    const Columns extremes = extremes_of(rows);
    Fit fit;
    Columns best{};
    for (const float shift : {0.0F, -1.0F, -0.75F, -0.5F, -0.25F, 0.25F, 0.5F, 0.75F}) {
        const float target = -(reach + shift * (even ? 1.0F : 16.0F));
        Columns factors{}, products{}, squares{};
        for (std::size_t c = 0; c < panel_columns; c++)
            factors[c] = std::fabs(extremes[c]) > 1e-30F ? target / extremes[c] : 0;
        for (const Columns& row : rows) {
            const Columns levels = round_row(coding, row, fit.minimums, factors);
            for (std::size_t c = 0; c < panel_columns; c++) {
                products[c] += levels[c] * row[c];
                squares[c] += levels[c] * levels[c];
            }
        }
        for (std::size_t c = 0; c < panel_columns; c++) {
            const float scale = products[c] / std::max(squares[c], 1.0F);
            if (scale * products[c] <= best[c]) continue;
            best[c] = scale * products[c];
            fit.scales[c] = scale;
        }
    }
    return fit;
}

/// Spreads the levels over the weights' range in eight ways, finds the least-squares line through
/// each, and takes the best. A minimum is never negative, as its factors have no sign.
Fit fit_with_minimum(const Coding& coding, Rows rows) {
    Columns depths{}, tops = rows.front(), sums{}, best{};
    for (const Columns& row : rows) {
        for (std::size_t c = 0; c < panel_columns; c++) {
            depths[c] = std::max(depths[c], -row[c]);
            tops[c] = std::max(tops[c], row[c]);
            sums[c] += row[c];
        }
    }
    const auto count = static_cast<float>(rows.size());
    const float highest = IntegerRange(coding.bits, 0).highest;
    Fit fit;
    for (const float shift : {0.0F, -0.75F, -0.5F, -0.25F, 0.25F, 0.5F, 0.75F, 1.0F}) {
        Columns factors{}, level_sums{}, products{}, squares{};
        for (std::size_t c = 0; c < panel_columns; c++)
            factors[c] = (highest + shift) / std::max(tops[c] + depths[c], 1e-30F);
        for (const Columns& row : rows) {
            const Columns levels = round_row(coding, row, depths, factors);
            for (std::size_t c = 0; c < panel_columns; c++) {
                level_sums[c] += levels[c];
                products[c] += levels[c] * row[c];
                squares[c] += levels[c] * levels[c];
            }
        }
        for (std::size_t c = 0; c < panel_columns; c++) {
            const float spread = count * squares[c] - level_sums[c] * level_sums[c];
            const float line = spread > 0
                                   ? (level_sums[c] * products[c] - squares[c] * sums[c]) / spread
                                   : depths[c];
            const float minimum = std::max(line, 0.0F);
            const float scale =
                (products[c] + minimum * level_sums[c]) / std::max(squares[c], 1.0F);
            // How far the squared error falls below that of rounding everything to 0.
            const float gain =
                scale * scale * squares[c] - minimum * (count * minimum + 2 * sums[c]);
            if (gain <= best[c]) continue;
            best[c] = gain;
            fit.scales[c] = scale;
            fit.minimums[c] = minimum;
        }
    }
    return fit;
}

/// The power of two that puts the largest magnitude between 7 and 14, around the top two levels.
Fit fit_exponent(Rows rows) {
    Fit fit{extremes_of(rows)};
    for (float& scale : fit.scales)
        scale = std::ldexp(1.0F, std::clamp(std::ilogb(scale / 7), -126, 125));
    return fit;
}

std::uint16_t exponent_of(float scale) {
    return static_cast<std::uint16_t>(std::isnan(scale) ? 255 : std::ilogb(scale) + 128);
}

Fit fit_group(const Coding& coding, Rows rows) {
    if (coding.scale_is_exponent) return fit_exponent(rows);
    return coding.has_minimum ? fit_with_minimum(coding, rows) : fit_signed(coding, rows);
}

/// Quantises the groups' scales or minimums, as `member` says, for one column of a superblock.
/// Returns their shared f16 scale, and writes each group's integer factor to `factors`.
float quantize_group_factors(const Coding& coding, std::span<Fit> fits, Columns Fit::*member,
                             std::size_t column, std::int8_t* factors) {
    const IntegerRange range(coding.factor_bits, coding.factor_offset());
    float extreme = 0;
    for (const Fit& fit : fits)
        if (std::fabs((fit.*member)[column]) > std::fabs(extreme)) extreme = (fit.*member)[column];
    const float unit =
        widen_f16(narrow_to_f16(extreme / (coding.has_minimum ? range.highest : range.lowest)));
    for (Fit& fit : fits) {
        float& value = (fit.*member)[column];
        const float factor = unit != 0 ? range.nearest(value / unit) : 0;
        *factors++ = static_cast<std::int8_t>(factor);
        value = unit * factor;
    }
    return unit;
}

void set_levels(const Coding& coding, Rows rows, const Fit& fit, std::size_t first,
                std::span<Quants, panel_columns> out) {
    Columns factors{};
    for (std::size_t c = 0; c < panel_columns; c++)
        factors[c] = fit.scales[c] != 0 ? 1 / fit.scales[c] : 0;
    for (std::size_t k = 0; k < rows.size(); k += 4) {
        std::array<std::uint32_t, panel_columns> quads{};
        for (std::size_t i = 0; i < 4; i++) {
            const Columns levels = round_row(coding, rows[k + i], fit.minimums, factors, true);
            for (std::size_t c = 0; c < panel_columns; c++)
                quads[c] |= static_cast<std::uint32_t>(static_cast<int>(levels[c]) & 255) << 8 * i;
        }
        for (std::size_t c = 0; c < panel_columns; c++)
            std::memcpy(&out[c].levels[first + k], &quads[c], 4);
    }
}

}  // namespace

void quantize(const Coding& coding, std::span<const Columns> weights,
              std::span<Quants, panel_columns> out) {
    const auto group_rows = [&](std::size_t group) {
        return weights.subspan(group * coding.group_inputs, coding.group_inputs);
    };
    std::vector<Fit> fits;
    for (std::size_t group = 0; group < coding.groups(); group++)
        fits.push_back(fit_group(coding, group_rows(group)));

    Columns sizes{};
    for (const Columns& row : weights)
        for (std::size_t c = 0; c < panel_columns; c++) sizes[c] += std::fabs(row[c]);

    for (std::size_t c = 0; c < panel_columns; c++) {
        float scale = fits[0].scales[c], minimum = fits[0].minimums[c];
        std::int8_t* factors = out[c].factors.data();
        if (coding.is_superblock())
            scale = quantize_group_factors(coding, fits, &Fit::scales, c, factors);
        if (coding.is_superblock() && coding.has_minimum)
            minimum =
                quantize_group_factors(coding, fits, &Fit::minimums, c, factors + coding.groups());
        if (!std::isfinite(sizes[c])) scale = NAN;
        out[c].scale = coding.scale_is_exponent ? exponent_of(scale) : narrow_to_f16(scale);
        out[c].minimum = narrow_to_f16(minimum);
    }
    for (std::size_t group = 0; group < coding.groups(); group++)
        set_levels(coding, group_rows(group), fits[group], group * coding.group_inputs, out);
    // A column of zeros gets fixed bytes, so padding is the same whether quantised or repacked.
    for (std::size_t c = 0; c < panel_columns; c++)
        if (sizes[c] == 0) out[c] = coding.zeros();
}

}  // namespace coild::model
