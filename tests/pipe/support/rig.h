#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include <boost/asio/io_context.hpp>

#include "pipe/engine/run_tasks.h"
#include "pipe/exec/pipeline.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/pipe/support/test_machine.h"

namespace coild::tests {

/// One shape serves every test and architecture, since each has its kernels compiled anew. The
/// embedding of `nan_token` is NaN. It has no text, so it is never generated.
struct RigModel {
    static constexpr std::uint32_t context = 96;
    static constexpr pipe::Token nan_token = 280;

    explicit RigModel(const std::string& architecture = "gpt2");

    /// What it was written from.
    static TinyModel recipe(const std::string& architecture);

    TemporaryFolder folder;
    model::Model model;
};

/// The least --kv-memory for a RigModel: 2 layers of keys and values, in f32 or f16.
inline std::uint64_t context_bytes(const std::string& weights,
                                   const std::string& architecture = "gpt2") {
    return std::uint64_t{RigModel::context} * 2 * 2 * (architecture == "gpt2" ? 48 : 16) *
           (weights == "f32" ? 4 : 2);
}

std::vector<pipe::Token> random_tokens(std::size_t count, std::uint32_t seed);

/// Every bit of the results that `task` asked for.
std::vector<std::uint32_t> bits_of(const pipe::Task& task,
                                   std::span<const pipe::TokenResult> results);

/// A running pipeline that moves only when the test lets it.
class Rig {
public:
    explicit Rig(pipe::Machine& machine);
    ~Rig();  // NOLINT(bugprone-exception-escape): a lost device may end the tests.

    /// The result fills in as the pipeline runs.
    const pipe::FinishedTask& submit(pipe::Task task);

    /// Does what can be done without waiting for the device.
    void poll() { io_.poll(); }

    /// Throws if a minute passes in which nothing happens.
    void run_until(const std::function<bool()>& done);
    void run_until_idle();
    const pipe::FinishedTask& run(pipe::Task task);

    /// Runs `body` on a coroutine to its end, and passes on what it throws.
    void call(const std::function<void(const pipe::Yield&)>& body);

    pipe::Executor executor() { return io_.get_executor(); }
    pipe::Pipeline& pipeline() { return pipeline_; }

private:
    boost::asio::io_context io_;
    pipe::Pipeline pipeline_;
    std::deque<pipe::FinishedTask> tasks_;
};

}  // namespace coild::tests

/// Runs the rest of a test for each pair of an architecture and a weight format.
#define EACH_MODEL                                                   \
    GENERATE(table<std::string, std::string>({{"gpt2", "f32"},       \
                                              {"gpt2", "q8"},        \
                                              {"llama", "q8"},       \
                                              {"gemma3_text", "q8"}, \
                                              {"gpt_oss", "q8"},     \
                                              {"qwen2", "f32"},      \
                                              {"qwen3", "f32"},      \
                                              {"granitemoe", "q8"}}))
