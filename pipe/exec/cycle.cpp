#include "pipe/exec/cycle.h"

#include <algorithm>
#include <cmath>

#include <spdlog/fmt/fmt.h>

namespace coild::pipe {
namespace {

/// The most that `gather` can make of a batch.
DomainSizes domain_sizes(const Batch& batch, const Layout& layout) {
    // A tile also ends where a range of positions does.
    const auto tiles = [&](std::uint32_t rows) {
        const std::uint32_t borders =
            (rows + kernels::range_positions - 1) / kernels::range_positions;
        return std::min(rows, (rows + layout.attention_rows - 1) / layout.attention_rows + borders);
    };
    DomainSizes sizes{};
    sizes[kernels::domain_once] = 1;
    std::uint32_t split = 0;  // How many more tiles the long decoding rows could make.
    for (const Grant& grant : batch) {
        sizes[kernels::domain_spans]++;
        const std::uint32_t rows = grant.rows + grant.draft_rows;
        const std::uint32_t final_rows = grant.max_results() + grant.pooled_rows;
        sizes[kernels::domain_rows] += rows;
        sizes[kernels::domain_final_rows] += final_rows;
        sizes[kernels::domain_logit_rows] += grant.max_results();
        sizes[kernels::domain_tiles] += tiles(final_rows) + tiles(rows - final_rows);
        sizes[kernels::domain_final_tiles] += tiles(final_rows);
        if (grant.rows == 1)
            split += tiles(rows) * ((grant.max_position - 1) / kernels::range_positions);
    }
    for (const auto domain :
         {kernels::domain_tiles, kernels::domain_final_tiles, kernels::domain_split_tiles})
        sizes[domain] += std::min(split, layout.attention_pieces - 1);
    return sizes;
}

bool is_plausible(const TokenResult& result, std::uint32_t vocabulary) {
    const auto known = [&](Token token) { return static_cast<std::uint32_t>(token) < vocabulary; };
    return known(result.token) && known(result.likeliest) && std::isfinite(result.logprob) &&
           result.top_count <= kernels::max_top_logprobs &&
           std::all_of(result.top_tokens, result.top_tokens + result.top_count, known);
}

}  // namespace

Cycle::Cycle(Machine& machine, Version& version, const std::shared_ptr<Auditor>& auditor,
             CompletionSignal& completions, CycleMemory memory)
    : layout_(&machine.layout),
      completions_(&completions),
      memory_(std::move(memory)),
      number_(++machine.cycles) {
    const auto attempt = [&](const auto& calls) {
        try {
            calls();
        } catch (const cl::Error& error) {
            if (fault_.empty()) fault_ = describe(error);
        }
    };
    attempt([&] {
        binding_ = version.bind(machine, auditor);
        enqueue(machine);
    });
    // Even after a failure, the commands that were enqueued must end before their memory is reused.
    if (!memory_.events.empty())
        attempt([&] { ticket_ = completions.signal_after(memory_.events.back()); });
}

void Cycle::enqueue(Machine& machine) {
    Events& events = memory_.events;
    for (std::size_t i = 0; i < machine.stages.size(); i++) {
        Stage& stage = machine.stages[i];
        const DomainSizes sizes = domain_sizes(batch(), stage.layout);
        if (i != 0) machine.handovers[i - 1].enqueue(number_, sizes[kernels::domain_rows], events);
        stage.pages.send(batch(), number_, events);
        binding_->launches[i].enqueue(sizes, events, &timed_);
        if (machine.draft) machine.draft->enqueue(batch(), events);
        if (binding_->auditor)
            binding_->auditor->fetch(i, sizes[kernels::domain_rows], memory_.audit, events);
    }
    results_ = machine.last.pages.fetch(batch(), number_, events);
}

bool Cycle::wait(std::chrono::milliseconds timeout, const Yield& yield) {
    if (events().empty()) return true;
    // Some drivers never end the wait for a failed command. So the event's own status is read, both
    // before the wait and after it.
    if (status_of(events().back()) >= CL_COMPLETE) {
        const bool in_time = completions_->wait(ticket_.value_or(UINT64_MAX), timeout, yield);
        if (status_of(events().back()) > CL_COMPLETE) return false;
        ended_ =
            in_time && ticket_ ? completions_->time_of(*ticket_) : std::chrono::steady_clock::now();
    }
    if (fault_.empty()) fault_ = find_failed_command();
    ran_ = fault_.empty();
    if (ran_) fault_ = find_bad_page();
    return true;
}

std::string Cycle::find_failed_command() const {
    for (const cl::Event& event : events()) {
        if (const cl_int status = status_of(event); status < CL_COMPLETE)
            return fmt::format("a command of cycle {} failed with OpenCL error {}", number_,
                               status);
    }
    return {};
}

std::string Cycle::find_bad_page() const {
    for (std::size_t i = 0; i < batch().size(); i++) {
        const Grant& grant = batch()[i];
        const kernels::ControlPage& page = results_.control_pages[i];
        if (page.magic != kernels::control_magic || page.cycle != number_ ||
            page.slot != grant.slot)
            return fmt::format("a control page of cycle {} has the wrong stamp", number_);
        if (!grant.allows(page) || page.finish > kernels::finish_no_token ||
            !std::ranges::all_of(results_.results.subspan(grant.result, page.result_count),
                                 [&](const TokenResult& result) {
                                     return is_plausible(result, layout_->vocabulary);
                                 }))
            return fmt::format("a control page of cycle {} has impossible values", number_);
    }
    return {};
}

void Cycle::record_audit(const Scheduler& scheduler) const {
    if (ran_ && binding_->auditor)
        binding_->auditor->record(memory_.audit, batch(), scheduler, binding_->weights_version);
}

CycleMemory Cycle::take_memory() {
    memory_.events.clear();
    return std::move(memory_);
}

}  // namespace coild::pipe
