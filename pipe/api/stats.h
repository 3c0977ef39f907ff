#pragma once

#include <cstdint>

namespace coild::pipe {

struct PipelineStats {
    // The present state.
    std::uint32_t tasks_running = 0;  ///< Holding a slot.
    std::uint32_t tasks_waiting = 0;
    std::uint32_t cycles_queued = 0;
    std::uint64_t kv_blocks = 0;
    std::uint64_t kv_blocks_used = 0;    ///< Held by tasks.
    std::uint64_t kv_blocks_cached = 0;  ///< Held by the prefix cache alone.
    std::uint64_t window_blocks = 0;     ///< Layers with a sliding window have these instead.
    std::uint64_t window_blocks_used = 0;
    std::uint32_t weight_versions = 0;  ///< The current one, and those that tasks still use.

    // Totals since the start.
    std::uint64_t cycles = 0;
    std::uint64_t rows = 0;
    std::uint64_t prompt_tokens = 0;
    std::uint64_t cached_tokens = 0;
    std::uint64_t disk_tokens = 0;  ///< Those whose state was read from the disk cache.
    std::uint64_t generated_tokens = 0;
    std::uint64_t drafts = 0;  ///< Draft tokens that had a row, accepted or not.
    std::uint64_t accepted_drafts = 0;
    std::uint64_t preemptions = 0;
    std::uint64_t device_faults = 0;
    std::uint64_t scrubs = 0;
    std::uint64_t restored_tensors = 0;
    double busy_seconds = 0;  ///< The device's time in cycles.
    double idle_seconds = 0;  ///< Its time between cycles while there was work.
};

}  // namespace coild::pipe
