#include "pipe/compile/tuning.h"

#include <sstream>

#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include "pipe/bench/tune.h"
#include "pipe/device/discovery.h"
#include "pipe/machine/machine.h"
#include "pipe/pack/open.h"
#include "pipe/pack/pack.h"
#include "pipe/pack/write.h"
#include "pipe/program/program.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/pipe/support/test_machine.h"

namespace coild::tests {
namespace {

using namespace pipe;

/// A tiny model with a cache folder of its own. It collects the log.
struct Tunable {
    Tunable() {
        spdlog::default_logger()->sinks().push_back(
            std::make_shared<spdlog::sinks::ostream_sink_mt>(log));
    }
    ~Tunable() { spdlog::default_logger()->sinks().pop_back(); }

    std::string compiler_options() const { return compiler_options(model); }
    std::string compiler_options(const Source& source) const {
        return ProgramSource({}, source.choose_layout(options, device)).options;
    }

    TemporaryFolder folder;
    model::Model model = (write_tiny_model(folder.path()), model::open_model(folder.path()));
    EngineOptions options{.kernels = "cpu", .cache_folder = folder.path() / "cache"};
    Device device{find_devices("", 0).front(), {}};
    std::filesystem::path file =
        tuning_file(options.cache_folder, Source(model).choose_layout(options, device).tuning_key);
    std::ostringstream log;
};

TEST_CASE_METHOD(Tunable, "Tuning stores its winner where the next start finds it") {
    std::ostringstream out;
    run_tune(device, test_workers(), model, options, {.rounds = 1, .candidates = 1}, out);
    CHECK_THAT(out.str(), mentions("TILE_ROWS=3") && !mentions("refused") && mentions(file));
    REQUIRE(exists(file));
    const bool kept = out.str().find("kept") != std::string::npos;
    CHECK((compiler_options().find("-DTILE_ROWS=3") != std::string::npos) == kept);
    CHECK(log.str().empty());
    CHECK_THROWS_WITH(run_tune(device, test_workers(), model, {}, {}, out),
                      mentions("--cache-folder"));
}

TEST_CASE_METHOD(Tunable, "A stored tuning is used, for its own format alone") {
    write_file(file, "\xEF\xBB\xBF{\"MATMUL_ROWS\": 24,\r\n\"STREAMS\": 2}");
    CHECK_THAT(compiler_options(), mentions("-DMATMUL_ROWS=24") && mentions("-DSTREAMS=2"));
    options.weights = "q8";
    CHECK_THAT(compiler_options(), !mentions("-DMATMUL_ROWS=24") && !mentions("STREAMS"));
    CHECK(log.str().empty());
}

TEST_CASE_METHOD(Tunable, "A damaged tuning is passed over with a warning") {
    const std::string defaults = compiler_options();
    const std::string content =
        GENERATE(as<std::string>(), "", R"({"MATMUL_ROWS": 2)", "[24]", R"({"MATMUL_ROWS": 24.5})",
                 R"({"MATMUL_ROWS": 24, "TILE_ROWS": 99})", R"({"WIDTH": 2})",
                 std::string(5000, ' ') + "{}");
    write_file(file, content);
    CHECK(compiler_options() == defaults);
    CHECK_THAT(log.str(), mentions("coild tune") && mentions(file));
}

TEST_CASE_METHOD(Tunable, "A pack carries its tuning, and the kernels that go with it") {
    write_file(file, R"({"TILE_ROWS": 3, "TILE_VECTORS": 1})");
    write_pack(test_runtime().device({}), test_workers(), model, options,
               {.output = folder.path() / "p"}, {});
    std::filesystem::remove_all(options.cache_folder);

    const Source packed = open_pack(folder.path() / "p", options, test_workers());
    const Machine machine = make_machine(packed, options);
    CHECK_THAT(ProgramSource(machine.plan, machine.layout).options, mentions("-DTILE_ROWS=3"));
    CHECK_FALSE(exists(options.cache_folder));  // Kernels that were compiled would be there.

    write_file(file, "{}");
    CHECK_THAT(compiler_options(packed), !mentions("TILE_ROWS"));
}

}  // namespace
}  // namespace coild::tests
