#include "model/checkpoint/checkpoint.h"

#include <fmt/core.h>
#include <rapidcheck.h>

#include <cmath>
#include <numeric>

#include "tests/catch.h"
#include "tests/fixtures/safetensors_writer.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/model/edits.h"

namespace coild::tests {
namespace {

using model::Checkpoint;

Checkpoint checkpoint_of(const TemporaryFolder& folder, std::string_view bytes) {
    write_file(folder.path() / "model.safetensors", bytes);
    return Checkpoint(folder.path());
}

/// The value of a 16-bit float by the definition in IEEE 754.
double sixteen_bit_value(int bits, int fraction_bits) {
    const int all_ones = (1 << (15 - fraction_bits)) - 1;
    const int exponent = bits >> fraction_bits & all_ones;
    const double fraction = std::ldexp(bits & ((1 << fraction_bits) - 1), -fraction_bits);
    const double sign = bits >> 15 != 0 ? -1 : 1;
    if (exponent == all_ones) return fraction == 0 ? sign * INFINITY : NAN;
    return sign * std::ldexp(exponent == 0 ? 2 * fraction : 1 + fraction, exponent - all_ones / 2);
}

}  // namespace

TEST_CASE("Every F16 and BF16 value widens exactly") {
    const std::string dtype = GENERATE("F16", "BF16");
    std::vector<std::uint16_t> patterns(65536);
    std::iota(patterns.begin(), patterns.end(), 0);
    const TemporaryFolder folder;
    const auto header =
        R"({"t":{"dtype":")" + dtype + R"(","shape":[65536],"data_offsets":[0,131072]}})";
    const Checkpoint checkpoint = checkpoint_of(
        folder, safetensors_bytes(header, {reinterpret_cast<char*>(patterns.data()), 131072}));

    std::vector<float> values(65536);
    checkpoint.read("t", 0, values);
    for (const int bits : patterns) {
        const double expected = sixteen_bit_value(bits, dtype == "F16" ? 10 : 7);
        const bool same =
            values[bits] == expected && std::signbit(values[bits]) == std::signbit(expected);
        if (std::isnan(expected) ? !std::isnan(values[bits]) : !same) {
            FAIL(dtype << " " << bits << " became " << values[bits] << ", not " << expected);
        }
    }
    CHECK(values[dtype == "F16" ? 0x3C00 : 0x3F80] == 1);
}

TEST_CASE("Any range of a tensor reads back what was written") {
    const auto element = GENERATE(Dtype::f32, Dtype::f16, Dtype::bf16);
    std::vector<NamedTensor> tensors{{"before", {3}, {1, 2, 3}}, {"t", {100, 200}, {}}};
    for (int i = 0; i < 20000; ++i)
        tensors[1].values.push_back(static_cast<float>(i % 251 - 125) / 4);
    const TemporaryFolder folder;
    const Checkpoint checkpoint = checkpoint_of(folder, safetensors_bytes(tensors, element));

    CHECK(checkpoint.info("t").format->name ==
          std::array{"f32", "f16", "bf16"}.at(static_cast<std::size_t>(element)));
    CHECK(checkpoint.info("t").shape == std::vector<std::uint64_t>{100, 200});
    CHECK(rc::check([&] {
        const int first = *rc::gen::inRange(0, 20001);
        std::vector<float> values(*rc::gen::inRange(0, 20001 - first));
        checkpoint.read("t", first, values);
        RC_ASSERT(std::equal(values.begin(), values.end(), tensors[1].values.begin() + first));
    }));
    std::vector<float> two(2);
    CHECK_THROWS_AS(checkpoint.read("before", 2, two), std::out_of_range);
    CHECK_THROWS_AS(checkpoint.read("before", UINT64_MAX, two), std::out_of_range);
}

TEST_CASE("A safetensors file cut at any byte is reported as cut short") {
    const std::vector<NamedTensor> tensors{{"a", {2}, {1, 2}}, {"b", {1}, {3}}};
    const std::string whole = safetensors_bytes(tensors, Dtype::f32);
    const TemporaryFolder folder;
    for (std::size_t size = 0; size < whole.size(); ++size) {
        CHECK_THROWS_WITH(checkpoint_of(folder, whole.substr(0, size)), mentions("is cut short"));
    }
    CHECK_THROWS_WITH(checkpoint_of(folder, whole.substr(0, whole.size() - 1)),
                      mentions(fmt::format("b ends at byte {} but the file has {}.", whole.size(),
                                           whole.size() - 1)));

    const Checkpoint checkpoint = checkpoint_of(folder, whole);
    std::filesystem::resize_file(folder.path() / "model.safetensors", whole.size() - 1);
    std::vector<float> one(1);
    CHECK_THROWS_WITH(checkpoint.read("b", 0, one), mentions("cut short while in use"));
}

TEST_CASE("A header that disagrees with itself or its file is refused") {
    const auto [shape, offsets, message] = GENERATE(table<std::string, std::string, std::string>({
        {"[2]", "[4,8]", "takes 8 bytes, but data_offsets spans 4"},
        {"[1]", "[8,4]", "ends before it starts"},
        {"[1]", "[4]", "a start and an end"},
        {"[1]", "[2,6]", "b starts at byte"},
        {"[0]", "[8,8]", "b starts at byte"},
        {"[0]", "[4,4]", "its tensors end at byte"},
        {"[-1]", "[4,8]", "b.shape[0] is -1"},
        {"1", "[4,8]", "b.shape is 1"},
        {"[4611686018427387905]", "[4,8]", "no file can hold"},
        {"[1]", "[4,18446744073709551615]", "b.data_offsets[1] is"},
    }));
    const std::string header = R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},)"
                               R"("b":{"dtype":"F32","shape":)" +
                               shape + R"(,"data_offsets":)" + offsets + "}}";
    const TemporaryFolder folder;
    CHECK_THROWS_WITH(checkpoint_of(folder, safetensors_bytes(header, "12345678")),
                      mentions(message));
}

TEST_CASE("A changed byte in a header gives an error or tensors that can be read") {
    const std::vector<NamedTensor> tensors{{"a", {2, 3}, {1, 2, 3, 4, 5, 6}}, {"b", {1}, {7}}};
    const std::string whole = safetensors_bytes(tensors, Dtype::f32);
    const TemporaryFolder folder;
    CHECK(rc::check([&] {
        std::string bytes = whole;
        bytes[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bytes.size()))] =
            *rc::gen::elementOf(std::string("0189-,]}\" \xFF"));
        std::optional<Checkpoint> checkpoint;
        std::vector<std::uint64_t> shape;
        try {
            shape = checkpoint.emplace(checkpoint_of(folder, bytes)).info("a").shape;
        } catch (const std::runtime_error& error) {
            RC_ASSERT(std::string(error.what()).find(folder.path()) != std::string::npos);
            return;
        }
        RC_ASSERT(shape == tensors[0].shape);
        std::vector<float> values(6);
        checkpoint->read("a", 0, values);
    }));
}

TEST_CASE("A type that coild cannot read matters only for a tensor that is used") {
    const TemporaryFolder folder;
    const Checkpoint checkpoint = checkpoint_of(
        folder,
        safetensors_bytes(R"({"mask":{"dtype":"BOOL","shape":[3],"data_offsets":[0,3]}})", "111"));
    CHECK(checkpoint.contains("mask"));
    CHECK_THROWS_WITH(checkpoint.info("mask"), mentions("mask has the type BOOL"));
    CHECK_THROWS_WITH(checkpoint.info("other"), mentions("no tensor other"));
}

TEST_CASE("Files that are not safetensors are told apart") {
    const TemporaryFolder folder;
    CHECK_THROWS_WITH(Checkpoint(folder.path()), mentions("must be converted to safetensors"));
    CHECK_THROWS_WITH(checkpoint_of(folder, "version https://git-lfs"), mentions("git lfs pull"));
    CHECK_THROWS_WITH(checkpoint_of(folder, "<!DOCTYPE html>"), mentions("not a safetensors file"));
}

TEST_CASE("Shards must agree with their index") {
    const TemporaryFolder folder;
    write_tiny_model(folder.path(), {.shards = 2});
    const auto index = folder.path() / "model.safetensors.index.json";
    const auto second = folder.path() / "model-00002-of-00002.safetensors";
    std::string message;
    SECTION("A shard is missing") {
        remove(second);
        message = "model-00002-of-00002.safetensors: No such file";
    }
    SECTION("A tensor is in another shard") {
        patch_json(index, R"({"weight_map": {"wte.weight": "model-00002-of-00002.safetensors"}})");
        message = "puts wte.weight in model-00002";
    }
    SECTION("A tensor is in two shards") {
        write_file(second, read_file(folder.path() / "model-00001-of-00002.safetensors"));
        message = "is in both";
    }
    SECTION("A shard is outside the folder") {
        patch_json(index, R"({"weight_map": {"wte.weight": "../model.safetensors"}})");
        message = "in the same folder";
    }
    CHECK_THROWS_WITH(Checkpoint(folder.path()), mentions(message));
}

}  // namespace coild::tests
