// Matrices on their way to the device, read back by the oracle's decoder.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "model/loader/model.h"
#include "model/quant/panel_blocks.h"
#include "model/weights/panels.h"
#include "model/weights/weight_formats.h"
#include "tests/catch.h"
#include "tests/fixtures/prequantized.h"
#include "tests/fixtures/safetensors_writer.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/oracle/formats.h"

namespace coild::tests {
namespace {

using model::block_inputs;
using model::panel_columns;

std::vector<std::string> device_formats() {
    std::vector<std::string> names;
    for (const model::Format& format : model::all_formats())
        if (format.panels) names.emplace_back(format.name);
    return names;
}

/// Encodes a block whose columns start with `columns`, and gives what the device would read.
oracle::Rows round_trip(const oracle::Rows& columns, const model::Format& format) {
    std::vector<model::Columns> block(format.panels.inputs());
    for (std::size_t c = 0; c < columns.size(); c++) {
        for (std::size_t k = 0; k < columns[c].size(); k++)
            block[k][c] = static_cast<float>(columns[c][k]);
    }
    std::vector<std::byte> bytes(format.panels.block_bytes());
    format.panels.encode(block, bytes.data());
    return oracle::decode_panels(bytes, format, block.size());
}

/// The same for any number of values in a format without scales.
oracle::Vector narrowed(const oracle::Vector& values, const std::string& format) {
    oracle::Vector all;
    while (all.size() < values.size()) {
        oracle::Rows columns(panel_columns);
        for (std::size_t i = 0; i < panel_columns * block_inputs; i++)
            columns[i / block_inputs].push_back(
                values[std::min(all.size() + i, values.size() - 1)]);
        for (const oracle::Vector& column : round_trip(columns, model::format_named(format)))
            all.insert(all.end(), column.begin(), column.end());
    }
    all.resize(values.size());
    return all;
}

/// GGUF's rounding. Q8_0 puts the largest size at level 127; Q4_0 puts that weight at level -8.
oracle::Vector plainly_rounded(oracle::Vector weights, std::uint32_t bits) {
    const double extreme = std::ranges::max(weights, {}, [](double w) { return std::abs(w); });
    const double zero = 1 << (bits - 1);
    const double scale = bits == 8 ? std::abs(extreme) / 127 : extreme / -zero;
    for (double& w : weights)
        w = std::min(std::round(w / scale), zero - 1) * oracle::round_to_f16(scale);
    return weights;
}

double squared_error(const oracle::Vector& left, const oracle::Vector& right) {
    double sum = 0;
    for (std::size_t i = 0; i < left.size(); i++) sum += std::pow(left[i] - right[i], 2);
    return sum;
}

}  // namespace

TEST_CASE("Weights narrow to the f16 and bf16 that IEEE 754's rounding gives") {
    CHECK(
        narrowed({0.1, -1.0 / 3, 65504, 65519, 65520, -1e9, 0x1p-24, 0x1p-25, 1e-40}, "f16") ==
        oracle::Vector{0x1.998p-4, -0x1.554p-2, 65504, 65504, INFINITY, -INFINITY, 0x1p-24, 0, 0});
    CHECK(narrowed({0.1, -1.0 / 3, 257, 259, 0x1.fep127, 0x1.ffp127, 0x1p-133}, "bf16") ==
          oracle::Vector{0x1.9ap-4, -0x1.56p-2, 256, 260, 0x1.fep127, INFINITY, 0x1p-133});
    CHECK(std::signbit(narrowed({-0.0}, "f16")[0]));
}

TEST_CASE("Every 16-bit float is kept, and what lies between two goes to the nearer or the even") {
    const std::string format = GENERATE("f16", "bf16");
    const auto value = format == "f16" ? oracle::f16_value : oracle::bf16_value;
    oracle::Vector in, expected;
    for (std::uint16_t bits = 0; std::isfinite(value(bits + 1)); bits++) {
        const double sign = bits % 3 == 0 ? -1 : 1;
        const double low = sign * value(bits), high = sign * value(bits + 1);
        const auto middle = static_cast<float>((low + high) / 2);
        in.insert(in.end(), {low, std::nextafter(middle, static_cast<float>(low)), middle,
                             std::nextafter(middle, static_cast<float>(high))});
        expected.insert(expected.end(), {low, low, bits % 2 == 0 ? low : high, high});
    }
    const oracle::Vector out = narrowed(in, format);
    const std::size_t agreeing = std::ranges::mismatch(out, expected).in1 - out.begin();
    CAPTURE(format);
    CHECK(agreeing == in.size());
}

TEST_CASE("Quantised weights are no further off than GGUF's plain rounding leaves them") {
    const model::Format& format = model::format_named(GENERATE("q8", "q6", "q4"));
    const double size = GENERATE(0.02, 1.0, 300.0), outlier = GENERATE(1.0, 10.0);
    CAPTURE(format.name, size, outlier);
    std::mt19937 random(1);
    std::normal_distribution<float> normal;
    oracle::Rows columns(panel_columns, oracle::Vector(block_inputs));
    for (oracle::Vector& column : columns) {
        for (double& weight : column) weight = normal(random) * size;
        column[random() % block_inputs] *= outlier;
    }
    const oracle::Rows decoded = round_trip(columns, format);
    double error = 0, plain_error = 0;
    for (std::size_t c = 0; c < panel_columns; c++) {
        error += squared_error(decoded[c], columns[c]);
        plain_error += squared_error(plainly_rounded(columns[c], format.panels.bits()), columns[c]);
    }
    CHECK(error <= plain_error);
}

TEST_CASE("Weights that are already Q8_0's or Q4_0's levels lose nothing") {
    const model::Format& format = model::format_named(GENERATE("q8", "q4"));
    CAPTURE(format.name);
    // GGUF's quantisers give every block the level -8, or one of -127 and 127.
    const int lowest = format.panels.bits() == 8 ? -127 : -8,
              levels = format.panels.bits() == 8 ? 255 : 16;
    std::mt19937 random(2);
    oracle::Rows columns(panel_columns, oracle::Vector(block_inputs));
    for (std::size_t c = 0; c < panel_columns; c++) {
        const double scale = oracle::f16_value(0x1000 + random() % 0x2000) * (c % 2 == 0 ? 1 : -1);
        for (double& weight : columns[c])
            weight = scale * (lowest + static_cast<int>(random() % levels));
        columns[c][c % block_inputs] = scale * lowest;
    }
    CHECK(round_trip(columns, format) == columns);
}

TEST_CASE("Each format decodes its panels as their specification says") {
    const model::Format& format = model::format_named(GENERATE(from_range(device_formats())));
    CAPTURE(format.name);
    std::mt19937 random(3);
    std::vector<std::byte> bytes(format.panels.block_bytes());
    // Without its top bit, an exponent is that of a finite number.
    const model::Coding* coding = format.coding();
    const std::size_t float_bytes = coding == nullptr     ? bytes.size()
                                    : coding->has_minimum ? 256
                                                          : 128;
    for (std::size_t i = 0; i < bytes.size(); i++) {
        const bool has_exponent = i < float_bytes && (i % 2 == 1 || format.name == "mxfp4");
        bytes[i] = static_cast<std::byte>(random() & (has_exponent ? 0xbf : 0xff));
    }
    CHECK(format.panels.all_finite(bytes));
    std::vector<float> weights(format.panels.inputs());
    const oracle::Rows expected = oracle::decode_panels(bytes, format, weights.size());
    for (std::size_t c = 0; c < panel_columns; c++) {
        format.panels.decode(bytes.data(), c, weights.data());
        REQUIRE(weights == std::vector<float>(expected[c].begin(), expected[c].end()));
    }
    bytes[2] = bytes[3] = std::byte{0xff};
    CHECK_FALSE(format.panels.all_finite(bytes));
}

TEST_CASE("A weight that is not finite stays so, and spoils no other column") {
    const model::Format& format = model::format_named(GENERATE(from_range(device_formats())));
    const double bad = GENERATE(NAN, INFINITY, -INFINITY), others = GENERATE(0.0, 1.0);
    CAPTURE(format.name, bad, others);
    const oracle::Rows decoded = round_trip({{others, bad, others}, {1, -1}}, format);
    CHECK_FALSE(std::isfinite(decoded[0][1]));
    CHECK(std::abs(decoded[1][0] - 1) < 0.2);
    CHECK(decoded[2] == oracle::Vector(format.panels.inputs()));
}

TEST_CASE("A matrix is packed alike from either order in the file, scaled and padded with zeros") {
    const auto [inputs, outputs] =
        GENERATE(table<std::uint32_t, std::uint32_t>({{1, 1}, {20, 130}, {64, 64}, {97, 33}}));
    const model::Format& format = model::format_named(GENERATE("f32", "f16", "q8", "q6", "q4"));
    CAPTURE(inputs, outputs, format.name);
    const auto weight = [](std::size_t in, std::size_t out) {
        return static_cast<float>((in * 37 + out * 101) % 257) / 128 - 1;
    };
    std::vector<NamedTensor> tensors{{"by_input", {inputs, outputs}, {}},
                                     {"by_output", {outputs, inputs}, {}}};
    for (std::size_t i = 0; i < std::size_t{inputs} * outputs; i++) {
        tensors[0].values.push_back(weight(i / outputs, i % outputs));
        tensors[1].values.push_back(weight(i % inputs, i / inputs));
    }
    const TemporaryFolder folder;
    write_file(folder.path() / "model.safetensors", safetensors_bytes(tensors, Dtype::f32));
    const model::Checkpoint checkpoint(folder.path());
    std::vector<float> scales(inputs);
    for (std::size_t in = 0; in < inputs; in++) scales[in] = in % 3 == 0 ? 0.5F : 1;

    const auto pack = [&](const model::op::Linear& linear) {
        const model::Matrix matrix{{linear}};
        std::vector<std::byte> bytes(matrix.bytes(format), std::byte{0xff});
        model::pack_matrix(checkpoint, matrix, format, scales, bytes);
        return oracle::decode_panels(bytes, format, model::padded(linear.inputs));
    };
    const oracle::Rows packed = pack({"by_input", "", inputs, outputs, true});
    CHECK(packed == pack({"by_output", "", inputs, outputs, false}));
    REQUIRE(packed.size() == std::size_t{(outputs + 63) / 64} * 64);

    double worst = 0, padding = 0;
    for (std::size_t out = 0; out < packed.size(); out++) {
        for (std::size_t in = 0; in < packed[out].size(); in++) {
            if (in < inputs && out < outputs)
                worst = std::max(std::abs(packed[out][in] - weight(in, out) * scales[in]), worst);
            else
                padding += std::abs(packed[out][in]);
        }
    }
    CHECK(worst <= (format.is_quantized() ? 4.0 / (1 << format.panels.bits()) : 0));
    CHECK(padding == 0);
}

TEST_CASE("Quantised tensors are joined or interleaved without loss") {
    const std::string stored = GENERATE(from_range(device_formats()));
    const bool interleaved = GENERATE(false, true), wider = GENERATE(false, true);
    const model::Format& format = model::format_named(wider ? "q8" : stored);
    if (!format.is_quantized() || (wider && stored != "q4" && stored != "q5_0")) return;
    CAPTURE(stored, interleaved, wider);
    const std::uint32_t inputs = 3 * format.panels.inputs();
    const std::vector<float> zeros(std::size_t{70} * inputs);
    const std::vector<NamedTensor> tensors{{"a", {70, inputs}, zeros}, {"b", {70, inputs}, zeros}};
    const TemporaryFolder folder;
    write_file(folder.path() / "model.safetensors", safetensors_bytes(tensors, Dtype::f32));
    const model::Checkpoint source = prequantized(
        model::Checkpoint(folder.path()), [&](const std::string&) { return std::string(stored); });
    const model::Matrix matrix{{{"a", "", inputs, 70}, {"b", "", inputs, 70}}, interleaved};
    std::vector<std::byte> bytes(matrix.bytes(format), std::byte{0xff});
    model::pack_matrix(source, matrix, format, {}, bytes);

    const oracle::Rows packed = oracle::decode_panels(bytes, format, model::padded(inputs));
    REQUIRE(packed.size() == 192);
    for (std::size_t c = 0; c < packed.size(); c++) {
        std::vector<float> expected(model::padded(inputs));
        const std::size_t part = interleaved ? c % 2 : c / 70, row = interleaved ? c / 2 : c % 70;
        if (c < 140)
            source.read(part == 0 ? "a" : "b", row * inputs, std::span(expected).first(inputs));
        REQUIRE(std::vector<float>(packed[c].begin(), packed[c].end()) == expected);
    }
}

TEST_CASE("A quantised tensor loses nothing when one that it is joined to must be rounded") {
    const TemporaryFolder folder;
    const std::vector<float> ones(std::size_t{8} * 256, 1);
    const std::vector<NamedTensor> tensors{{"a", {8, 256}, ones}, {"b", {8, 256}, ones}};
    write_file(folder.path() / "model.safetensors", safetensors_bytes(tensors, Dtype::f32));
    const model::Checkpoint source =
        prequantized(model::Checkpoint(folder.path()),
                     [](const std::string& name) { return name == "a" ? "f32" : "q4_k"; });
    const model::Format& format = model::format_named("q4_k");
    const model::Matrix matrix{{{"a", "", 256, 8}, {"b", "", 256, 8}}, true};
    std::vector<std::byte> bytes(matrix.bytes(format));
    model::pack_matrix(source, matrix, format, {}, bytes);

    const oracle::Rows packed = oracle::decode_panels(bytes, format, 256);
    std::vector<float> kept(256);
    for (std::size_t row = 0; row < 8; row++) {
        source.read("b", row * 256, kept);
        CHECK(std::abs(packed[2 * row][row] - 1) < 0.01);
        CHECK(std::vector<float>(packed[2 * row + 1].begin(), packed[2 * row + 1].end()) == kept);
    }
}

TEST_CASE("Normal weights are rounded about as well as llama.cpp's quantisers round them") {
    // The root mean square errors of ggml_quantize_chunk on 2^20 standard normal numbers.
    const auto [name, theirs] = GENERATE(table<std::string, double>({{"q4_1", 0.0781},
                                                                     {"q5_0", 0.0426},
                                                                     {"q5_1", 0.0378},
                                                                     {"q2_k", 0.2963},
                                                                     {"q3_k", 0.1508},
                                                                     {"q4_k", 0.0713},
                                                                     {"q5_k", 0.0361},
                                                                     {"q6_k", 0.0177},
                                                                     {"iq4_nl", 0.0761},
                                                                     {"iq4_xs", 0.0767},
                                                                     {"mxfp4", 0.1150}}));
    const model::Format& format = model::format_named(name);
    std::mt19937 random(4);
    std::normal_distribution<float> normal;
    double error = 0, count = 0;
    while (count < 1 << 16) {
        oracle::Rows columns(panel_columns, oracle::Vector(format.panels.inputs()));
        for (oracle::Vector& column : columns)
            std::ranges::generate(column, [&] { return normal(random); });
        const oracle::Rows decoded = round_trip(columns, format);
        for (std::size_t c = 0; c < panel_columns; c++)
            error += squared_error(decoded[c], columns[c]);
        count += static_cast<double>(panel_columns * format.panels.inputs());
    }
    CAPTURE(name);
    CHECK(std::sqrt(error / count) <= 1.02 * theirs);
}

TEST_CASE("A matrix whose inputs are not whole superblocks gets a format of smaller blocks") {
    const TemporaryFolder folder;
    write_tiny_model(folder.path(),
                     {.width = 64, .heads = 2, .inner = 250, .architecture = "llama"});
    const model::Model opened = model::open_model(folder.path());
    const auto formats = model::choose_formats(opened.graph, opened.checkpoint, "q4_k").of_tensor;
    CHECK(formats.at("model.layers.0.mlp.down_proj.weight")->name == "q4_k");
    CHECK(formats.at("model.layers.0.mlp.up_proj.weight")->name == "q5_0");
    CHECK(formats.at("model.embed_tokens.weight")->name == "q8");
    const model::Matrix narrow{{{"narrow", "", 64, 64}}};
    CHECK_THROWS_WITH(narrow.bytes(model::format_named("q4_k")), mentions("narrow has 64 inputs"));
}

TEST_CASE("A head in the file is used if it differs from the embedding that it is tied to") {
    const std::string architecture = GENERATE("gpt2", "qwen3");
    const bool differs = GENERATE(false, true);
    std::vector<float> embedding;
    TinyModel tiny{.tied = false, .architecture = architecture};
    tiny.edit = [&](const std::string& name, std::span<float> values) {
        if (embedding.empty()) embedding.assign(values.begin(), values.end());
        if (name != "lm_head.weight") return;
        std::ranges::copy(embedding, values.begin());
        if (differs) values.back() += 1;
    };
    const TemporaryFolder folder;
    write_tiny_model(folder.path(), tiny);
    std::string config = read_file(folder.path() / "config.json");
    const std::string untied = R"("tie_word_embeddings": false)";
    write_file(folder.path() / "config.json", config.replace(config.find(untied), untied.size(),
                                                             R"("tie_word_embeddings": true)"));
    CHECK(model::open_model(folder.path()).graph.is_tied() != differs);
}

TEST_CASE("An unknown weight format is refused with the names of the known ones") {
    CHECK_THROWS_WITH(model::weight_format("q5"),
                      mentions("\"q5\"") && mentions("bf16, q8, q8_0, q4"));
    CHECK(&model::weight_format("q4_0") == &model::weight_format("q4"));
}

}  // namespace coild::tests
