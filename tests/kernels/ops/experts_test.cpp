// The steps of a mixture of experts: route, sort_pairs, the two products and combine.
#include <algorithm>
#include <cmath>
#include <set>

#include "tests/catch.h"
#include "tests/kernels/support/checks.h"
#include "tests/kernels/support/rig.h"

namespace coild::tests {
namespace {

pipe::BufferId output_of(const Rig& rig, const std::string& step) {
    return rig.step(step).operands.back().buffer;
}

model::op::Route route_sizes(const Rig& rig) {
    return rig.model().graph.all<model::op::Route>().at(0);
}

/// Gives the first layer these scores for its experts, and returns the routes that it makes.
oracle::Rows route_rows(Rig& rig, const oracle::Rows& scores) {
    rig.write_rows(output_of(rig, "layer0.router"), scores);
    rig.gather(scores.size());
    rig.run("layer0.route");
    rig.run("layer0.sort_pairs");
    return rig.read_rows(rig.buffer("routes"), scores.size(),
                         std::size_t{2} * route_sizes(rig).chosen);
}

oracle::Rows random_rows(std::mt19937& random, std::size_t rows, std::size_t width) {
    oracle::Rows all;
    while (all.size() < rows) all.push_back(random_floats(random, width, 2));
    return all;
}

/// Runs the experts on rows that have been routed, and returns what they add to the residual.
oracle::Rows run_experts(Rig& rig, const oracle::Rows& in) {
    rig.write_rows(rig.buffer("normed"), in);
    rig.write_rows(rig.buffer("residual"), oracle::Rows(in.size(), oracle::Vector(in[0].size())));
    for (const std::string name : {"layer0.experts_up", "layer0.experts_down"}) {
        if (rig.format(name).is_quantized()) rig.run(name + "_quantize");
        rig.run(name);
    }
    rig.run("layer0.combine");
    return rig.read_rows(rig.buffer("residual"), in.size(), in[0].size());
}

}  // namespace

TEST_CASE("route takes the highest scores, the first of equals, and weighs them by their softmax") {
    Rig& rig = Rig::shared(EACH_FAMILY, "experts-f32");
    const std::uint32_t experts = route_sizes(rig).experts, chosen = route_sizes(rig).chosen;
    std::mt19937 random(6);
    oracle::Rows scores = random_rows(random, 5, experts);
    for (double& score : scores[1]) score = std::round(score);  // Many ties, with 0 and -0.
    for (double& score : scores[2]) score = -1e30;
    for (double& score : scores[3]) score = static_cast<float>(score * 100);
    const oracle::Rows routes = route_rows(rig, scores);
    for (std::size_t r = 0; r < scores.size(); r++) {
        CAPTURE(r);
        require_close(routes[r], oracle::route(scores[r], chosen), 16 * float_rounding);
    }
}

TEST_CASE("A row with a NaN score gets real experts, and weights that pass the NaN on") {
    Rig& rig = Rig::shared(EACH_FAMILY, "experts-f32");
    const std::uint32_t experts = route_sizes(rig).experts, chosen = route_sizes(rig).chosen;
    oracle::Rows scores{oracle::Vector(experts, NAN), oracle::Vector(experts),
                        oracle::Vector(experts)};
    scores[1].back() = NAN;
    scores[2].back() = -NAN;
    const oracle::Rows routes = route_rows(rig, scores);
    for (const oracle::Vector& route : routes) {
        const std::set<double> numbers(route.begin(), route.begin() + chosen);
        CHECK((numbers.size() == chosen && *numbers.begin() >= 0 && *numbers.rbegin() < experts));
        CHECK(std::isnan(route[chosen]));
    }
}

TEST_CASE("sort_pairs puts each pair in one group of its expert, and makes no empty group") {
    Rig& rig = Rig::shared(EACH_FAMILY, "experts-f32");
    const std::uint32_t experts = route_sizes(rig).experts, chosen = route_sizes(rig).chosen;
    const std::size_t rows = GENERATE(1, 24);
    std::mt19937 random(7);
    const oracle::Rows routes = route_rows(rig, random_rows(random, rows, experts));

    const auto pairs = rig.read<std::uint32_t>(rig.buffer("pairs"));
    auto groups = rig.read<kernels::ExpertGroup>(rig.buffer("expert_groups"));
    groups.resize(rig.read<std::uint32_t>(rig.buffer("sizes"))
                      .at(rig.step("layer0.experts_up").params.domain));
    std::vector<int> seen(rows * chosen);
    for (const kernels::ExpertGroup& group : groups) {
        REQUIRE(group.count - 1 < rig.layout().matmul_rows);
        for (const std::uint32_t pair : std::span(pairs).subspan(group.first, group.count)) {
            seen.at(pair)++;
            REQUIRE(routes[pair / chosen][pair % chosen] == group.expert);
        }
    }
    CHECK(seen == std::vector<int>(rows * chosen, 1));
    CHECK((rows == 1 ? groups.size() == chosen : groups.size() > experts));
}

TEST_CASE("The experts add to each row the weighted sum of what its own experts make of it") {
    const std::string family = EACH_FAMILY,
                      format = GENERATE("experts-f32", "experts-q8", "experts-q4_k");
    const std::size_t rows = GENERATE(1, 2, 13);
    CAPTURE(family, format, rows);
    Rig& rig = Rig::shared(family, format);
    const model::op::Experts stacks = rig.model().graph.all<model::op::Experts>().at(0);
    const std::uint32_t experts = route_sizes(rig).experts, chosen = route_sizes(rig).chosen;
    std::mt19937 random(8);
    const oracle::Rows routes = route_rows(rig, random_rows(random, rows, experts));
    const oracle::Rows in = random_rows(random, rows, stacks.gate_up.inputs);
    const oracle::Rows out = run_experts(rig, in);

    const double residual_multiplier = 0.8;
    for (std::size_t r = 0; r < rows; r++) {
        oracle::Vector expected(in[r].size());
        for (std::size_t j = 0; j < chosen; j++) {
            const oracle::Vector made = oracle::expert(
                rig.model().checkpoint, stacks, static_cast<std::size_t>(routes[r][j]), in[r]);
            for (std::size_t i = 0; i < made.size(); i++)
                expected[i] += residual_multiplier * routes[r][chosen + j] * made[i];
        }
        // Up to four roundings to 8 bits move an element by about a hundredth of the usual size. A
        // superblock's one scale doubles that, as the largest of 256 gated values is some nine
        // times the usual. The bound is about six times as much, and far below what a wrong expert
        // does.
        const double share = format == "experts-q4_k" ? 0.13 : 0.07;
        const double size = std::sqrt(oracle::multiply({expected}, expected)[0] /
                                      static_cast<double>(expected.size()));
        require_close(out[r], expected, format == "experts-f32" ? 1e-5 : share * size);
    }
}

TEST_CASE("A row's result owes nothing to the weights of the experts that it did not choose") {
    Rig& rig = Rig::shared(EACH_FAMILY, "experts-q8");
    const std::uint32_t experts = route_sizes(rig).experts, chosen = route_sizes(rig).chosen;
    std::mt19937 random(9);
    const oracle::Vector route = route_rows(rig, random_rows(random, 1, experts))[0];
    const oracle::Rows in = random_rows(random, 1, rig.layout().width);
    const oracle::Rows expected = run_experts(rig, in);

    const pipe::BufferId stack = rig.step("layer0.experts_up").operands.at(4).buffer;
    const std::vector<std::byte> sound = rig.read<std::byte>(stack);
    const auto run_with_nan_in = [&, experts = experts, chosen = chosen](bool those_chosen) {
        std::vector<std::byte> bytes = sound;
        const std::size_t each = bytes.size() / experts;
        for (std::size_t e = 0; e < experts; e++) {
            if ((std::count(route.begin(), route.begin() + chosen, e) != 0) == those_chosen)
                std::fill_n(&bytes[e * each], each, std::byte{0xff});
        }
        rig.write(stack, bytes);
        oracle::Rows out = run_experts(rig, in);
        rig.write(stack, sound);
        return out;
    };
    CHECK(run_with_nan_in(false) == expected);
    CHECK(std::isnan(run_with_nan_in(true)[0][0]));
}

}  // namespace coild::tests
