// `coild check` compares with checksums. These tests show that the results behind those are right.

#include "pipe/check/check.h"

#include <sstream>

#include "kernels/program/source.h"
#include "model/quant/panel_blocks.h"
#include "pipe/check/sample_models.h"
#include "tests/catch.h"
#include "tests/kernels/support/checks.h"

namespace coild::tests {
namespace {

/// A sample model's tensors, with each matrix rounded as the device holds it.
class RoundedTensors : public model::TensorSource {
public:
    explicit RoundedTensors(const pipe::Source& source) : plain_(source.model.checkpoint) {
        for (const model::op::Linear& matrix : source.model.graph.matrices()) {
            const model::PanelCodec codec =
                source.presets.weights->of_tensor.at(matrix.weights)->panels;
            std::vector<float>& values = matrices_[matrix.weights];
            values.resize(
                model::padded(std::size_t{matrix.outputs} * std::max(matrix.experts, 1U)) *
                matrix.inputs);
            plain_.read(matrix.weights, 0, values);
            std::vector<model::Columns> weights(codec.inputs());
            std::vector<std::byte> block(codec.block_bytes());
            for (std::size_t at = 0; at < values.size(); at += 64 * codec.inputs()) {
                for (std::size_t i = 0; i < 64 * codec.inputs(); i++)
                    weights[i % codec.inputs()][i / codec.inputs()] = values[at + i];
                codec.encode(weights, block.data());
                for (std::size_t column = 0; column < 64; column++)
                    codec.decode(block.data(), column, &values[at + column * codec.inputs()]);
            }
        }
    }

    bool contains(const std::string& name) const override { return plain_.contains(name); }
    model::TensorInfo info(const std::string& name) const override { return plain_.info(name); }
    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override {
        if (!matrices_.contains(name)) return plain_.read(name, first, out);
        std::copy_n(&matrices_.at(name).at(first), out.size(), out.begin());
    }

private:
    model::Checkpoint plain_;
    std::map<std::string, std::vector<float>> matrices_;
};

}  // namespace

TEST_CASE("The sample models give the oracle's log-probabilities") {
    for (const pipe::SampleModel& sample : pipe::sample_models()) {
        pipe::Machine machine = make_machine(sample.source, pipe::SampleModel::options_from({}));
        model::Model rounded = sample.source.model;
        rounded.checkpoint = model::Checkpoint(std::make_shared<RoundedTensors>(sample.source));
        for (const pipe::SampleRun& run : sample.runs) {
            const auto done = run_tasks(machine, run.tasks).tasks;
            for (std::size_t i = 0; i < done.size(); i++) {
                const pipe::Task& task = run.tasks[i];
                if (task.adapter != 0 || task.pooling) continue;
                std::vector<model::Token> tokens = task.prompt;
                const std::size_t first = task.score_from.value_or(tokens.size());
                tokens.resize(first);
                for (const pipe::TokenResult& result : done[i].results)
                    tokens.push_back(result.token);
                REQUIRE(tokens.size() == task.prompt.size() + task.max_tokens);
                const oracle::Rows logits = oracle::logits(rounded, tokens);
                for (std::size_t at = first; at < tokens.size(); at++) {
                    CAPTURE(sample.name, run.name, i, at);
                    const double wanted = oracle::log_softmax(logits[at - 1])[tokens[at]];
                    CHECK(std::abs(done[i].results[at - first].logprob - wanted) <
                          (sample.name == "floats" ? 1e-4 : 0.03));
                }
            }
        }
    }
}

// PoCL takes minutes to compile its GPU kernels, so test_runtimes.py runs those on Intel's runtime.
TEST_CASE("The check passes") {
    std::ostringstream report;
    const bool passed = pipe::run_check(test_runtime(), {}, report);
    INFO(report.str());
    CHECK(passed);
}

TEST_CASE("Division and square roots in integers round as IEEE 754 does") {
    const pipe::Device& device = test_runtime().device({});
    std::string source(kernels::cpu_source());
    source.resize(source.find("#line 1 \"lib/elementary.cl\""));
    cl::Program program(device.context(), source + R"(kernel void run(global float2* x) {
        const float2 both = x[get_global_id(0)];
        x[get_global_id(0)] = (float2)(divide_scalar(both.x, both.y), square_root(both.x));
    })");
    program.build("-w -DTEAM=1 -DEXACT_DIVISION=0");

    // Every pair of these exponents, with both signs and with mantissas that are random or round.
    std::mt19937 random(1);
    std::vector<float> in;
    const auto number = [&](std::uint32_t exponent) {
        const std::uint32_t mantissa = (random() & 0x7fffff) >> random() % 2 * (random() % 24)
                                                                    << random() % 2 * 20;
        return std::bit_cast<float>(
            static_cast<std::uint32_t>(random() << 31 | exponent << 23 | (mantissa & 0x7fffff)));
    };
    for (std::uint32_t i = 0; i < 256 * 256 * 16; i++)
        in.insert(in.end(), {number(i % 256), number(i / 256 % 256)});
    std::vector<float> out = in;
    const cl::Buffer buffer(device.context(), out.begin(), out.end(), false);
    cl::Kernel kernel(program, "run");
    kernel.setArg(0, buffer);
    device.queue().enqueueNDRangeKernel(kernel, cl::NullRange, in.size() / 2);
    cl::copy(device.queue(), buffer, out.begin(), out.end());
    for (std::size_t i = 0; i < in.size(); i++) {
        const float wanted = i % 2 == 0 ? in[i] / in[i + 1] : std::sqrt(in[i - 1]);
        if (std::isnan(wanted) ? std::isnan(out[i])
                               : std::bit_cast<int>(out[i]) == std::bit_cast<int>(wanted))
            continue;
        FAIL(std::hexfloat << in[i & ~1] << ", " << in[i | 1] << " gives " << out[i] << ", not "
                           << wanted);
    }
    CHECK(out != in);
}

}  // namespace coild::tests
