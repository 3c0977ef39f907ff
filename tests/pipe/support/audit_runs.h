#pragma once

#include <filesystem>
#include <vector>

#include "tests/pipe/support/rig.h"

namespace coild::tests {

inline pipe::AuditOptions audit_of_all(const std::filesystem::path& file) {
    return {.file = file, .cache = true, .weights = true};
}

inline pipe::AuditStats run_audited(pipe::Machine& machine, const pipe::AuditOptions& options,
                                    const std::vector<pipe::Task>& tasks) {
    std::filesystem::remove(options.file);
    Rig rig(machine);
    rig.pipeline().start_audit(options);
    for (const pipe::Task& task : tasks) rig.submit(task);
    rig.run_until_idle();
    pipe::AuditStats stats;
    rig.call([&](const pipe::Yield& yield) { stats = rig.pipeline().stop_audit(yield).value(); });
    return stats;
}

inline pipe::Task audited_task(std::uint32_t length, std::uint32_t seed,
                               std::uint32_t new_tokens = 3) {
    return {.prompt = random_tokens(length, seed),
            .max_tokens = new_tokens,
            .sampling = {.seed = seed}};
}

}  // namespace coild::tests
