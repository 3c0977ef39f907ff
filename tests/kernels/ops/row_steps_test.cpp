// The steps that prepare rows: gather, embed, norm and quantize.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "tests/catch.h"
#include "tests/kernels/support/checks.h"

namespace coild::tests {
namespace {

/// Gives every slot a history in which a token tells its slot and position.
void write_telling_tokens(Rig& rig) {
    std::vector<model::Token> tokens = rig.read<model::Token>(pipe::page::tokens);
    std::iota(tokens.begin(), tokens.end(), 0);
    rig.write(pipe::page::tokens, tokens);
}

double largest_size(std::span<const double> values) {
    return std::max(std::ranges::max(values), -std::ranges::min(values));
}

}  // namespace

TEST_CASE("gather puts the rows that need logits first, and gives a finished task none") {
    Rig& rig = Rig::shared(EACH_FAMILY, "f32");
    write_telling_tokens(rig);
    rig.gather({{.slot = 2, .rows = 9, .logit_rows = 1, .result = 0},
                {.slot = 1, .rows = 1, .logit_rows = 1, .result = 1},
                {.slot = 3, .rows = 2, .logit_rows = 0, .result = 2},
                {.slot = 0, .rows = 2, .logit_rows = 2, .result = 2}},
               {{5, 30}, {7, 8, kernels::finish_stop}, {10, 19}, {0, 40}});

    const std::vector<std::pair<int, int>> places{{2, 18}, {0, 5},  {0, 6},  {2, 10}, {2, 11},
                                                  {2, 12}, {2, 13}, {2, 14}, {2, 15}, {2, 16},
                                                  {2, 17}, {3, 0},  {3, 1}};
    const auto rows = rig.read<kernels::Row>(rig.buffer("rows"));
    for (std::size_t r = 0; r < places.size(); r++) {
        const auto [slot, position] = places[r];
        CHECK(std::pair<int, int>(rows[r].slot, rows[r].position) == places[r]);
        CHECK(rows[r].token == slot * static_cast<int>(rig.layout().context) + position);
        CHECK(rows[r].next_token == (r == 0 ? -1 : rows[r].token + 1));
    }
    CHECK(std::vector{rows[0].result, rows[1].result, rows[2].result} == std::vector{0U, 2U, 3U});
    const auto firsts = rig.read<int>(rig.buffer("first_final_rows"));
    CHECK(std::vector{firsts[0], firsts[1], firsts[3]} == std::vector{0, -1, 1});

    const auto sizes = rig.read<std::uint32_t>(rig.buffer("sizes"));
    CHECK(sizes[kernels::domain_spans] == 4);
    CHECK(sizes[kernels::domain_logit_rows] == 3);
    CHECK(sizes[kernels::domain_rows] == places.size());

    // The tiles cover the rows in order, and none mixes tasks or the two kinds of row.
    const auto tiles = rig.read<kernels::Tile>(rig.buffer("tiles"));
    std::uint32_t covered = 0;
    for (std::uint32_t t = 0; t < sizes[kernels::domain_tiles]; t++) {
        REQUIRE(tiles[t].first == covered);
        REQUIRE(tiles[t].rows - 1 < rig.layout().attention_rows);
        covered += tiles[t].rows;
        CHECK(rows.at(covered - 1).slot == rows[tiles[t].first].slot);
        CHECK((covered <= 3) == (t < sizes[kernels::domain_final_tiles]));
    }
    CHECK(covered == places.size());
}

TEST_CASE("embed adds a token's vector to its position's") {
    const std::string family = EACH_FAMILY, format = EACH_FORMAT;
    CAPTURE(family, format);
    Rig& rig = Rig::shared(family, format);
    const pipe::Layout& sizes = rig.layout();
    const auto last = static_cast<model::Token>(sizes.vocabulary - 1);
    const std::vector<model::Token> tokens{0, 1, 15, 16, 63, 64, 65, 127, 200, 200, 256, 269, last};
    const auto first = static_cast<std::uint32_t>(sizes.context - tokens.size());
    std::vector<model::Token> history(first);
    history.insert(history.end(), tokens.begin(), tokens.end());
    rig.write(pipe::page::tokens, history);
    rig.gather(tokens.size(), first);
    rig.run("embed");

    // A quantised weight may be off by a few of the steps that cover the largest.
    const model::Format& head = rig.format("embed");
    const oracle::Rows table =
        oracle::read_matrix(rig.model().checkpoint, rig.model().graph.embedding().table);
    const oracle::Rows out = rig.read_rows(rig.buffer("residual"), tokens.size(), sizes.width);
    for (std::size_t r = 0; r < tokens.size(); r++) {
        CAPTURE(r);
        const oracle::Vector expected = oracle::embed(rig.model(), tokens[r], first + r);
        const double step = head.is_quantized()
                                ? largest_size(table[tokens[r]]) / (1 << (head.panels.bits() - 1))
                                : 0;
        require_close(out[r], expected, 3 * step + float_rounding * largest_size(expected));
    }
}

TEST_CASE("norm centres and scales rows, whatever their mean and spread") {
    const std::string family = EACH_FAMILY, format = EACH_FORMAT;
    CAPTURE(family, format);
    Rig& rig = Rig::shared(family, format);
    const std::uint32_t width = rig.layout().width;
    std::mt19937 random(1);
    oracle::Rows in;
    for (const double size : {1.0, 1e-4, 1e-2, 3000.0, 0.0, 1.0, 1.0})
        in.push_back(random_floats(random, width, size));
    in[5][width - 1] = 3000;  // An outlier, as GPT-2 has.
    for (double& x : in[6]) x = static_cast<float>(x + 100);
    rig.write_rows(rig.buffer("residual"), in);
    rig.gather(in.size());
    rig.run("layer0.attention_norm");

    const oracle::Rows out = rig.read_rows(rig.buffer("normed"), in.size(), width);
    for (std::size_t r = 0; r < in.size(); r++) {
        CAPTURE(r);
        const oracle::Vector expected =
            oracle::norm(rig.model(), rig.model().graph.all<model::op::Norm>()[0], in[r]);
        // The rounding of a large mean stays when the mean is taken away.
        const double size = largest_size(expected) + (r == 6 ? 100 : 0);
        require_close(out[r], expected, 16 * float_rounding * size);
    }
}

TEST_CASE("quantize rounds each block or superblock to 255 levels, and keeps a NaN") {
    const std::string family = EACH_FAMILY;
    const auto [format, length] =
        GENERATE(table<std::string, std::size_t>({{"q8", 32}, {"mixed", 256}}));
    CAPTURE(family, format);
    Rig& rig = Rig::shared(family, format);
    const pipe::Step& step = rig.step("layer0.down_quantize");
    std::mt19937 random(2);
    oracle::Rows in;
    for (const double spread : {1.0, 1e-20, 1e20, 0.0, 1.0})
        in.push_back(random_floats(random, step.params.width, spread));
    in[4][40] = -500;
    in[4][270] = NAN;
    in.emplace_back(step.params.width, -1);
    rig.write_rows(step.operands[1].buffer, in);
    rig.gather(in.size());
    rig.run(step.name);

    const auto segments = rig.read<kernels::QuantBlocks>(step.operands[2].buffer);
    std::size_t index = 0;
    for (const oracle::Vector& row :
         rig.read_rows(step.operands[1].buffer, in.size(), step.params.width)) {
        for (std::size_t first = 0; first < row.size(); first += length) {
            CAPTURE(index, first);
            const kernels::QuantBlocks& segment = segments[index + first / 256];
            const auto all_quants = std::bit_cast<std::array<std::int8_t, 256>>(segment.quants);
            const auto quants = std::span(all_quants).subspan(first % 256, length);
            const float scale = segment.scales[first % 256 / 32];
            const oracle::Vector values(&row[first], &row[first] + length);
            if (std::ranges::any_of(values, [](double x) { return std::isnan(x); })) {
                REQUIRE(std::isnan(scale));
                continue;
            }
            oracle::Vector decoded(quants.begin(), quants.end());
            for (double& x : decoded) x *= scale;
            require_close(decoded, values, 0.5001 * largest_size(values) / 127);
            if (std::isnan(segment.scales[0])) continue;  // That block's sum means nothing.
            const auto expected = quantized_segment(all_quants, segment.scales, length == 256);
            // A superblock has sums where blocks have their last scales.
            REQUIRE(std::bit_cast<std::array<int, 80>>(segment) ==
                    std::bit_cast<std::array<int, 80>>(expected));
        }
        index += (row.size() + 255) / 256;
    }
}

TEST_CASE("angles gives cosines and sines that are right for a million positions") {
    Rig& rig = Rig::shared(EACH_FAMILY, "f16");
    const std::vector<float> frequencies =
        rig.model().graph.all<model::op::Rotate>()[0].frequencies;
    std::mt19937 random(3);
    std::vector<kernels::Row> rows(rig.layout().max_rows);
    rig.gather(rows.size());
    for (int bits = 1; bits <= 20; bits++) {
        for (kernels::Row& row : rows) row.position = random() % (1 << bits);
        rig.write(rig.buffer("rows"), rows);
        rig.run("angles");
        const oracle::Rows turns =
            rig.read_rows(rig.buffer("turns"), rows.size(), 2 * frequencies.size());
        for (std::size_t r = 0; r < rows.size(); r++) {
            oracle::Vector expected(2 * frequencies.size());
            for (std::size_t i = 0; i < frequencies.size(); i++) {
                const double angle = static_cast<float>(rows[r].position) * frequencies[i];
                expected[i] = std::cos(angle);
                expected[frequencies.size() + i] = std::sin(angle);
            }
            require_close(turns[r], expected, 0x1p-22);
        }
    }
}

}  // namespace coild::tests
