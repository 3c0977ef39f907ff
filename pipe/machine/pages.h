#pragma once

#include <cstdint>

#include "kernels/abi/pages.h"
#include "model/tokenizer/tokenizer.h"
#include "pipe/device/pair.h"
#include "pipe/plan/layout.h"
#include "pipe/program/arena.h"
#include "pipe/scheduler/batch.h"

namespace coild::pipe {

/// The memory through which host and device talk. A task's pages belong to its slot, and the host
/// writes only those parts that no queued cycle reads. A cycle's pages are one entry of a ring with
/// an entry for each queued cycle, so the host never reads what a later cycle is writing.
class Pages {
public:
    Pages(const Device& device, const Layout& layout, const model::Tokenizer& tokenizer);

    PageBuffers buffers() const;

    /// Enqueues what the device must know to run `batch`.
    void send(const Batch& batch, std::uint32_t cycle, Events& events);

    /// Enqueues the reading of the batch's pages. The views are valid once `events` are complete.
    CycleResults fetch(const Batch& batch, std::uint32_t cycle, Events& events);

private:
    std::size_t ring_index(std::uint32_t cycle) const { return cycle % ring_size_; }
    void write_task(const Grant& grant);

    Layout layout_;
    std::size_t ring_size_;  // A power of two, so that the order holds when cycle numbers wrap.
    Pair<kernels::OptionsPage> options_;
    Pair<kernels::TaskProgress> states_;
    Pair<Token> tokens_;
    Pair<BlockId> tables_;
    Pair<std::uint16_t> automata_;
    DeviceMemory token_bytes_;
    DeviceMemory spans_;
    PinnedMemory span_ring_;
    Pair<kernels::ControlPage> control_pages_;
    Pair<TokenResult> results_;
    Pair<float> embeddings_;  // By slot, since no later cycle writes a finished embedding.
};

}  // namespace coild::pipe
