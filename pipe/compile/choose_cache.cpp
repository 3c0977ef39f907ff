#include "pipe/compile/choose_cache.h"

#include <algorithm>
#include <stdexcept>

#include <spdlog/fmt/fmt.h>

#include "pipe/compile/compile.h"
#include "pipe/device/device.h"

namespace coild::pipe {
namespace {

constexpr std::uint64_t default_kv_cap_bytes = std::uint64_t{2} << 30, max_cache_blocks = 1 << 24;
constexpr std::uint32_t context_step = 256;

/// The blocks of the layers that see all positions, or of those that have a window.
struct BlockKind {
    std::uint64_t bytes = 0;                ///< Of one block, in all those layers.
    std::uint64_t most = max_cache_blocks;  ///< A layer's cache must fit one buffer.
};

struct CacheSizer {
    CacheSizer(const model::Graph& graph, const Devices& devices, Layout& chosen) : layout(chosen) {
        for (const model::op::Attend& attend : graph.all<model::op::Attend>()) {
            if (attend.shares_cache) continue;
            BlockKind& kind = attend.window != 0 ? windowed : full;
            const std::uint64_t part = layout.kv_block_bytes(attend.kv_heads, attend.head_width);
            kind.bytes = attend.causal ? kind.bytes + part : std::max(kind.bytes, part);
            kind.most = std::min(kind.most, devices.max_buffer_bytes() / part);
        }
        full.bytes += layout.draft_block_bytes;
        if (full.bytes + windowed.bytes == 0)
            throw std::logic_error("A model without attention has no KV blocks.");
    }

    std::uint64_t window_blocks_for(std::uint64_t tasks) const {
        const WindowLimits& window = layout.window;
        if (window.positions == 0) return 0;
        return std::min(tasks * window.held_blocks() + window.queued_blocks,
                        tasks * layout.context_blocks());
    }

    std::uint64_t bytes_for_one_task() const {
        return layout.context_blocks() * full.bytes + window_blocks_for(1) * windowed.bytes;
    }

    std::uint64_t chosen_bytes() const {
        return layout.kv_blocks * full.bytes + layout.window.blocks * windowed.bytes;
    }

    /// Lowers the context to what `bytes` hold, in steps of `context_step`. If they do not hold
    /// even one step, it stays as it is, and is refused later with the numbers.
    void cut_context(std::uint64_t bytes) const {
        const std::uint32_t own = layout.context;
        while (layout.context != 0 &&
               (bytes_for_one_task() > bytes || layout.context_blocks() > full.most))
            layout.context = (layout.context - 1) / context_step * context_step;
        if (layout.context == 0) layout.context = own;
        layout.context_is_cut = layout.context_is_cut || layout.context != own;
    }

    /// A short task needs as many window blocks as full ones, so the two pools get equal numbers.
    /// The window pool is capped at two windows a task: its own, and its last turn's in the cache.
    std::uint64_t even_window_blocks(std::uint64_t bytes) const {
        return std::min({bytes / (full.bytes + windowed.bytes), windowed.most,
                         window_blocks_for(2 * std::uint64_t{layout.max_tasks})});
    }

    void set_blocks(std::uint64_t bytes, std::uint64_t window_blocks, std::uint64_t most) const {
        window_blocks = std::max(window_blocks, window_blocks_for(1));
        const std::uint64_t left = bytes - std::min(bytes, window_blocks * windowed.bytes);
        const std::uint64_t blocks = full.bytes != 0 ? left / full.bytes : default_max_blocks();
        layout.window.blocks = static_cast<std::uint32_t>(window_blocks);
        layout.kv_blocks = static_cast<std::uint32_t>(
            std::max<std::uint64_t>(std::min({blocks, most, full.most}), layout.context_blocks()));
    }

    /// `bytes` must be enough for one task.
    void divide_memory(std::uint64_t bytes) const {
        const std::uint64_t spare = bytes - layout.context_blocks() * full.bytes;
        set_blocks(
            bytes,
            std::min(even_window_blocks(bytes), spare / std::max<std::uint64_t>(windowed.bytes, 1)),
            max_cache_blocks);
    }

    std::uint64_t default_max_blocks() const {
        return std::uint64_t{layout.context_blocks()} * std::max(layout.max_tasks, 8U);
    }

    Layout& layout;
    BlockKind full, windowed;
};

}  // namespace

void choose_cache(const model::Graph& graph, const EngineOptions& options, const Devices& devices,
                  Layout& layout) {
    for (const model::op::Attend& attend : graph.all<model::op::Attend>())
        layout.window.positions = std::max(layout.window.positions, attend.window);
    layout.window.queued_blocks = layout.depth * layout.max_rows / kernels::kv_block_tokens;
    layout.window.drafts_ahead = layout.draft_block_bytes != 0;
    const CacheSizer sizer(graph, devices, layout);
    const std::uint64_t bytes = options.kv_memory_bytes;
    if (bytes == 0) {
        const std::uint64_t share = std::min(devices.memory_bytes() / 4, default_kv_cap_bytes);
        return sizer.set_blocks(share, sizer.even_window_blocks(share), sizer.default_max_blocks());
    }
    if (options.context == 0) sizer.cut_context(bytes);
    if (bytes < sizer.bytes_for_one_task()) {
        throw std::invalid_argument(
            fmt::format("--kv-memory is {} bytes, but one context of {} tokens needs {}. Give it "
                        "at least that, or lower --context.",
                        bytes, layout.context, sizer.bytes_for_one_task()));
    }
    sizer.divide_memory(bytes);
}

void fit_cache_to_device(const model::Graph& graph, const Devices& devices, Layout& layout) {
    const CacheSizer sizer(graph, devices, layout);
    const std::uint64_t all =
        compile(graph, layout).bytes() + layout.kv_blocks * layout.draft_block_bytes;
    const std::uint64_t memory = devices.memory_bytes();
    if (all <= memory && layout.kv_blocks <= sizer.full.most) return;
    const std::uint64_t rest = all - sizer.chosen_bytes(), usable = memory / 10 * 9;
    const std::uint64_t bytes =
        all > memory ? usable - std::min(rest, usable) : sizer.chosen_bytes();
    sizer.cut_context(bytes);
    if (bytes >= sizer.bytes_for_one_task()) sizer.divide_memory(bytes);
}

}  // namespace coild::pipe
