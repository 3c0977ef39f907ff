#include "pipe/audit/diff.h"
#include "tests/catch.h"
#include "tests/pipe/support/audit_runs.h"

namespace coild::tests {
namespace {

using namespace pipe;

TEST_CASE("Runs that are batched, cached and recomputed differently give no false alarm") {
    const auto [architecture, weights] = EACH_MODEL;
    INFO(architecture + " " + weights);
    const RigModel tiny(architecture);
    std::vector tasks{audited_task(40, 1, 30), audited_task(35, 1, 30), audited_task(20, 2, 30)};
    const auto alone = tiny.folder.path() / "alone", crowded = tiny.folder.path() / "crowded";
    Machine plain = make_machine(
        tiny.model, {.weights = weights, .depth = 1, .max_tasks = 1, .speculation = 0});
    run_audited(plain, audit_of_all(alone), tasks);

    Machine cramped =
        make_machine(tiny.model, {.weights = weights,
                                  .storage = "private",
                                  .depth = 8,
                                  .max_rows = 13,
                                  .kv_memory_bytes = context_bytes(weights, architecture)});
    tasks.insert(tasks.begin(), {.prompt = random_tokens(9, 3), .pooling = Pooling{Pooling::mean}});
    const AuditStats stats = run_audited(cramped, audit_of_all(crowded), tasks);
    const AuditDiff diff = diff_audit_logs(alone, crowded);
    CAPTURE(diff.text());
    CHECK_FALSE(diff.first);
    CHECK(diff.common_rows == diff.rows[0]);
    CHECK(diff.rows[1] >= diff.rows[0] + 9);  // Rejected draft tokens have rows too.
    CHECK(stats.rows > diff.rows[1]);         // Some were computed twice.
    CHECK(stats.dropped_rows == 0);
}

}  // namespace
}  // namespace coild::tests
