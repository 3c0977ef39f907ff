#include "pipe/machine/pages.h"

#include <algorithm>
#include <bit>

#include "pipe/machine/options_page.h"
#include "pipe/machine/token_bytes.h"

namespace coild::pipe {

Pages::Pages(const Device& device, const Layout& layout, const model::Tokenizer& tokenizer)
    : layout_(layout),
      ring_size_(std::bit_ceil(layout.depth)),
      options_(device, layout.max_tasks),
      states_(device, layout.max_tasks),
      tokens_(device, std::size_t{layout.max_tasks} * layout.context),
      tables_(device,
              std::size_t{layout.max_tasks} * kernels::slot_tables * layout.context_blocks()),
      automata_(device, std::size_t{layout.max_tasks} * kernels::max_automaton_words),
      token_bytes_(DeviceMemory::holding(device, token_bytes_table(tokenizer))),
      spans_(device, (layout.max_tasks + 1) * sizeof(kernels::Span)),
      span_ring_(device, ring_size_ * spans_.bytes()),
      control_pages_(device, ring_size_ * layout.max_tasks),
      results_(device, ring_size_ * layout.max_logit_rows),
      embeddings_(device, layout.max_tasks * model::padded(layout.width)) {}

PageBuffers Pages::buffers() const {
    PageBuffers buffers;
    buffers[page::spans] = DeviceBytes(spans_);
    buffers[page::options] = bytes_of(options_.device());
    buffers[page::states] = bytes_of(states_.device());
    buffers[page::tokens] = bytes_of(tokens_.device());
    buffers[page::tables] = bytes_of(tables_.device());
    buffers[page::control] = bytes_of(control_pages_.device());
    buffers[page::results] = bytes_of(results_.device());
    buffers[page::embeddings] = bytes_of(embeddings_.device());
    buffers[page::automata] = bytes_of(automata_.device());
    buffers[page::token_bytes] = DeviceBytes(token_bytes_);
    return buffers;
}

void Pages::send(const Batch& batch, std::uint32_t cycle, Events& events) {
    const auto each_pair = [&](const auto& action) {
        action(options_), action(states_), action(tokens_), action(tables_), action(automata_);
    };
    // A failed cycle may have left changes unsent.
    each_pair([](auto& pair) { pair.forget_changes(); });

    const auto entry = static_cast<std::uint32_t>(ring_index(cycle));
    const auto spans = span_ring_.as<kernels::Span>().subspan(
        entry * (std::size_t{layout_.max_tasks} + 1), batch.size() + 1);
    for (std::uint32_t i = 0; i < batch.size(); i++) {
        const Grant& grant = batch[i];
        write_task(grant);
        spans[i] = {grant.slot,
                    grant.rows,
                    grant.logit_rows,
                    grant.pooled_rows,
                    entry * layout_.max_logit_rows + grant.result,
                    entry * layout_.max_tasks + i,
                    cycle,
                    grant.draft_rows,
                    grant.state.restore ? *grant.state.restore + 1 : 0};
        std::ranges::copy(grant.state.saves, spans[i].saves);
        spans[i].adapter = grant.adapter;
        spans[i].position = grant.min_position - grant.rows;
        if (layout_.stages > 1) spans[i].token = grant.tokens[spans[i].position];
    }
    spans.back() = {};

    each_pair([&](auto& pair) { pair.send(&events); });
    copy(DevicePtr<kernels::Span>(spans_), spans, &events);
}

void Pages::write_task(const Grant& grant) {
    const std::size_t slot = grant.slot;
    if (grant.new_task != nullptr) {
        write_options_page(*grant.new_task, options_.modify(slot, 1)[0]);
        const std::uint32_t position = grant.min_position - grant.rows;
        states_.modify(slot, 1)[0] = {.position = position,
                                      .length = static_cast<std::uint32_t>(grant.tokens.size()),
                                      .finish = kernels::finish_none,
                                      .settled = position};
        copy(tokens_.modify(slot * layout_.context, grant.tokens.size()), grant.tokens);
        if (const auto& automaton = grant.new_task->automaton) {
            copy(automata_.modify(slot * kernels::max_automaton_words, automaton->words.size()),
                 std::span(automaton->words));
        }
    }
    std::size_t table = slot * kernels::slot_tables;
    for (const auto& [blocks, known] : grant.state.tables) {
        const std::size_t first = table++ * layout_.context_blocks() + known;
        const std::span<const BlockId> added = blocks.subspan(known);
        if (!added.empty()) copy(tables_.modify(first, added.size()), added);
    }
}

CycleResults Pages::fetch(const Batch& batch, std::uint32_t cycle, Events& events) {
    const std::size_t count = batch.empty() ? 0 : batch.back().result + batch.back().max_results();
    const std::size_t width = layout_.width, stride = model::padded(width);
    CycleResults fetched{{}, {}, embeddings_.host(), width, stride};
    for (const Grant& grant : batch)
        if (grant.pooled_rows != 0) embeddings_.fetch(grant.slot * stride, width, &events);
    fetched.results = results_.fetch(ring_index(cycle) * layout_.max_logit_rows, count, &events);
    fetched.control_pages =
        control_pages_.fetch(ring_index(cycle) * layout_.max_tasks, batch.size(), &events);
    return fetched;
}

}  // namespace coild::pipe
