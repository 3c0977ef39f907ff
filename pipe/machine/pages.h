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
/// writes only what no queued cycle reads. A cycle's pages belong to its place in a ring as long as
/// the depth, so the host never reads what a later cycle is writing.
class Pages {
public:
    Pages(const Device& device, const Layout& layout, const model::Tokenizer& tokenizer);

    PageBuffers buffers() const;

    /// Enqueues what the device must know to run `batch`.
    void send(const Batch& batch, std::uint32_t cycle, Events& events);

    /// Enqueues the reading of the batch's pages. They can be looked at when `events` are complete.
    CycleResults fetch(const Batch& batch, std::uint32_t cycle, Events& events);

private:
    std::size_t place_of(std::uint32_t cycle) const { return cycle % places_; }
    void write_task(const Grant& grant);

    Layout layout_;
    std::size_t places_;
    Pair<kernels::OptionsPage> options_;
    Pair<kernels::TaskState> states_;
    Pair<Token> tokens_;
    Pair<BlockId> tables_;
    Pair<std::uint16_t> automata_;
    DeviceMemory token_bytes_;
    DeviceMemory spans_;
    PinnedMemory span_ring_;
    Pair<kernels::ControlPage> control_pages_;
    Pair<TokenResult> results_;
    Pair<float> embeddings_;  // By slot: no cycle follows the one that finishes an embedding.
};

}  // namespace coild::pipe
