#include "tests/kernels/support/checks.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "tests/catch.h"

namespace coild::tests {
namespace {

/// A bound on the root mean square of the errors in log-probabilities. The logits vary by 2 or
/// more, so a wrong buffer shows as an error of about that; the steps' own tests are sharper.
double logprob_tolerance(const Rig& rig) {
    const pipe::Layout& layout = rig.layout();
    const model::Format& format = *layout.weights.usual;
    // Weights that come quantised lose nothing more, so only the activations' rounding is left.
    if (rig.model().checkpoint.info(rig.model().graph.output().weights).format->is_quantized())
        return 0.1;
    if (format.is_quantized()) return 12.0 / (1 << format.panels.bits()) + 0.05;
    return layout.kv_type == pipe::KvType::f32 ? 2e-5 : 2e-3;
}

std::vector<std::uint32_t> result_bits(const pipe::TokenResult& result) {
    std::vector<std::uint32_t> bits;
    const auto add = [&](auto... words) {
        (bits.push_back(std::bit_cast<std::uint32_t>(words)), ...);
    };
    add(result.token, result.logprob, result.likeliest, result.entropy);
    for (std::uint32_t i = 0; i < result.top_count; i++)
        add(result.top_tokens[i], result.top_logprobs[i]);
    for (const float logprob : result.label_logprobs) add(logprob);
    return bits;
}

}  // namespace

oracle::Vector random_floats(std::mt19937& random, std::size_t count, double size) {
    oracle::Vector values(count);
    for (double& value : values)
        value = static_cast<float>((static_cast<double>(random()) * 0x1p-31 - 1) * size);
    return values;
}

std::vector<model::Token> random_tokens(std::mt19937& random, std::size_t count,
                                        std::uint32_t limit) {
    std::vector<model::Token> tokens(count);
    for (model::Token& token : tokens) token = static_cast<model::Token>(random() % limit);
    return tokens;
}

kernels::QuantBlocks quantized_segment(const std::array<std::int8_t, 256>& quants,
                                       std::span<const float, 8> scales, bool superblock) {
    kernels::QuantBlocks blocks{};
    std::memcpy(blocks.quants, quants.data(), sizeof quants);
    std::ranges::copy(scales, blocks.scales);
    std::array<std::int16_t, 8> sums_of_32{};
    std::array<std::int16_t, 16> sums_of_16{};
    for (std::size_t i = 0; i < quants.size(); i++) {
        blocks.sums[i / 32] += quants[i];
        sums_of_32[i / 32] = static_cast<std::int16_t>(blocks.sums[i / 32]);
        sums_of_16[i / 16] = static_cast<std::int16_t>(sums_of_16[i / 16] + quants[i]);
    }
    if (!superblock) return blocks;
    auto whole = std::bit_cast<kernels::QuantSuperblock>(blocks);
    std::memcpy(whole.sums_of_32, sums_of_32.data(), sizeof sums_of_32);
    std::memcpy(whole.sums_of_16, sums_of_16.data(), sizeof sums_of_16);
    return std::bit_cast<kernels::QuantBlocks>(whole);
}

void require_close(const oracle::Vector& actual, const oracle::Vector& expected,
                   const oracle::Vector& tolerances) {
    REQUIRE(actual.size() >= expected.size());
    for (std::size_t index = 0; index < actual.size(); index++) {
        const double wanted = index < expected.size() ? expected[index] : 0;
        const double tolerance = index < expected.size() ? tolerances.at(index) : 0;
        if (std::abs(actual[index] - wanted) <= tolerance) continue;
        FAIL("Element " << index << " is " << actual[index] << ", which is "
                        << actual[index] - wanted << " from " << wanted << "; the tolerance is "
                        << tolerance << ".");
    }
}

void require_close(const oracle::Vector& actual, const oracle::Vector& expected, double tolerance) {
    require_close(actual, expected, oracle::Vector(expected.size(), tolerance));
}

pipe::Task scoring_task(const Rig& rig, std::uint32_t prompt_tokens, std::uint32_t new_tokens) {
    std::mt19937 random(prompt_tokens);
    const std::uint32_t vocabulary = rig.layout().vocabulary;
    return {.prompt = random_tokens(random, prompt_tokens, vocabulary),
            .score_from = 1,
            .max_tokens = new_tokens,
            .sampling = {.repetition_penalty = 1.2F, .top_k = 50, .top_p = 0.9F, .seed = random()},
            .top_logprobs = 2,
            .labels = random_tokens(random, kernels::max_labels, vocabulary)};
}

void require_like_oracle(const Rig& rig, const pipe::Task& task, const pipe::FinishedTask& done) {
    const std::size_t first = task.score_from.value_or(task.prompt.size());
    REQUIRE(done.finish == pipe::Finish::length);
    REQUIRE(done.results.size() == task.prompt.size() - first + task.max_tokens);
    std::vector<model::Token> tokens = task.prompt;
    for (const auto& result : std::span(done.results).last(task.max_tokens))
        tokens.push_back(result.token);
    const oracle::Rows logits = oracle::logits(rig.model(), tokens);

    for (std::size_t position = first; position < tokens.size(); position++) {
        const pipe::TokenResult& result = done.results[position - first];
        const oracle::Vector logprobs = oracle::log_softmax(logits[position - 1]);
        double squares = std::pow(result.logprob - logprobs[tokens[position]], 2);
        for (std::size_t i = 0; i < task.labels.size(); i++)
            squares += std::pow(result.label_logprobs[i] - logprobs[task.labels[i]], 2);
        const double error = std::sqrt(squares / static_cast<double>(task.labels.size() + 1));
        CAPTURE(position, tokens.size());
        REQUIRE(result.token == tokens[position]);
        REQUIRE(error <= logprob_tolerance(rig));
    }
}

void require_same_bits(const pipe::FinishedTask& left, const pipe::FinishedTask& right) {
    REQUIRE_FALSE(left.results.empty());
    REQUIRE(left.finish == right.finish);
    REQUIRE(left.results.size() == right.results.size());
    for (std::size_t i = 0; i < left.results.size(); i++) {
        CAPTURE(i);
        REQUIRE(result_bits(left.results[i]) == result_bits(right.results[i]));
    }
}

}  // namespace coild::tests
