#include "tests/pipe/support/rig.h"

#include <bit>
#include <cmath>
#include <random>

namespace coild::tests {
namespace {

model::Model write_and_open(const std::filesystem::path& folder, const TinyModel& tiny) {
    write_tiny_model(folder, tiny);
    return model::open_model(folder);
}

}  // namespace

RigModel::RigModel(const std::string& architecture)
    : model(write_and_open(folder.path(), recipe(architecture))) {}

TinyModel RigModel::recipe(const std::string& architecture) {
    TinyModel tiny{.context = context, .tied = false, .architecture = architecture};
    tiny.edit = [width = tiny.width](const std::string& name, std::span<float> values) {
        if (name == "wte.weight" || name == "model.embed_tokens.weight")
            values[std::size_t{nan_token} * width + 5] = NAN;
    };
    return tiny;
}

std::vector<pipe::Token> random_tokens(std::size_t count, std::uint32_t seed) {
    std::mt19937 random(seed);
    std::vector<pipe::Token> tokens(count);
    for (pipe::Token& token : tokens)
        token = static_cast<pipe::Token>(random() % tiny_tokenizer_size);
    return tokens;
}

std::vector<std::uint32_t> bits_of(const pipe::Task& task,
                                   std::span<const pipe::TokenResult> results) {
    std::vector<std::uint32_t> bits;
    const auto add = [&](auto... words) {
        (bits.push_back(std::bit_cast<std::uint32_t>(words)), ...);
    };
    for (const pipe::TokenResult& result : results) {
        add(result.token, result.logprob, result.likeliest, result.entropy, result.top_count);
        for (std::uint32_t i = 0; i < task.top_logprobs; i++)
            add(result.top_tokens[i], result.top_logprobs[i]);
        for (std::size_t i = 0; i < task.labels.size(); i++) add(result.label_logprobs[i]);
    }
    return bits;
}

Rig::Rig(pipe::Machine& machine) : pipeline_(machine, io_.get_executor()) {
    pipe::spawn(io_.get_executor(), [this](const pipe::Yield& yield) { pipeline_.run(yield); });
}

Rig::~Rig() {  // NOLINT(bugprone-exception-escape)
    pipeline_.stop();
    io_.run();
}

const pipe::FinishedTask& Rig::submit(pipe::Task task) {
    pipe::FinishedTask& finished = tasks_.emplace_back();
    pipeline_.submit(std::move(task), [&finished](const pipe::TaskOutput& output) {
        finished.results.insert(finished.results.end(), output.results.begin(),
                                output.results.end());
        finished.embedding.assign(output.embedding.begin(), output.embedding.end());
        finished.finish = output.finish;
        finished.cached_tokens = output.cached_tokens;
    });
    return finished;
}

void Rig::run_until(const std::function<bool()>& done) {
    while (!done()) {
        if (io_.run_one_for(std::chrono::minutes(1)) == 0)
            throw std::runtime_error("The pipeline has stalled.");
    }
}

void Rig::call(const std::function<void(const pipe::Yield&)>& body) {
    bool done = false;
    std::exception_ptr error;
    pipe::spawn(io_.get_executor(), [&](const pipe::Yield& yield) {
        try {
            body(yield);
        } catch (const std::exception&) {
            error = std::current_exception();
        }
        done = true;
    });
    run_until([&] { return done; });
    if (error) std::rethrow_exception(error);
}

void Rig::run_until_idle() {
    run_until([&] {
        const pipe::PipelineStats stats = pipeline_.stats();
        return stats.tasks_running + stats.tasks_waiting == 0;
    });
}

const pipe::FinishedTask& Rig::run(pipe::Task task) {
    const pipe::FinishedTask& finished = submit(std::move(task));
    run_until_idle();
    return finished;
}

}  // namespace coild::tests
