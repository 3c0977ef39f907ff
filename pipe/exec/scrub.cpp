#include "pipe/exec/scrub.h"

#include <spdlog/spdlog.h>

#include "pipe/audit/probes.h"

namespace coild::pipe {
namespace {

void restore_tensor(const Tensor& tensor) {
    std::vector<std::byte> bytes(tensor.place.size());
    tensor.read(bytes);
    if (checksum_of(bytes) != tensor.checksum)
        throw std::runtime_error("its file has changed since it was loaded");
    copy(tensor.place, std::span(bytes));
}

}  // namespace

Scrubber::Scrubber(const Machine& machine, std::chrono::milliseconds interval)
    : machine_(machine), interval_(interval) {
    schedule();
}

void Scrubber::schedule() {
    due_ = interval_.count() == 0 ? Clock::time_point::max() : Clock::now() + interval_;
}

Scrubber::Outcome Scrubber::run(const Weights& weights, CompletionSignal& completions,
                                std::chrono::milliseconds timeout, const Yield& yield) {
    Outcome outcome;
    std::string failure = "the scrub failed";
    try {
        std::vector<BufferId> damaged;
        for (const Stage& stage : machine_.stages)
            std::ranges::copy(find_damage(stage, weights, completions, timeout, yield),
                              std::back_inserter(damaged));
        for (const BufferId buffer : damaged) {
            const std::string& name = machine_.plan.buffers[buffer].name;
            failure = name + " is damaged on the device and cannot be restored";
            machine_.workers.run([&] { restore_tensor(weights.tensors.at(buffer)); }, yield);
            spdlog::error("{} was damaged on the device, and is restored from its file.", name);
            restored_tensors_++;
            outcome.restored = true;
        }
    } catch (const cl::Error& error) {
        outcome.fatal = fmt::format("{} ({})", failure, describe(error));
    } catch (const std::runtime_error& error) {
        outcome.fatal = fmt::format("{} ({})", failure, error.what());
    }
    runs_++;
    schedule();
    return outcome;
}

std::vector<BufferId> Scrubber::find_damage(const Stage& stage, const Weights& weights,
                                            CompletionSignal& completions,
                                            std::chrono::milliseconds timeout, const Yield& yield) {
    std::vector<Step> steps;
    for (const auto& [buffer, tensor] : weights.tensors) {
        const auto entry = static_cast<std::uint32_t>(steps.size() * tensor_parts);
        if (stage.holds(buffer)) steps.push_back(audit_tensor_step(stage.plan, buffer, entry));
    }
    sums_.resize(steps.size() * tensor_parts);
    const DeviceMemory& log =
        logs_.try_emplace(&stage, stage.device, std::span(sums_).size_bytes()).first->second;
    BufferPlaces places = weights.places(stage.arena);
    places.emplace_back(log);
    const Launches launches = stage.bind(steps, places);

    Events events;
    launches.enqueue({1}, events);
    copy(std::span(sums_), DevicePtr<kernels::Checksum>(log), &events);
    const CompletionSignal::Ticket ticket = completions.signal_after(events.back());
    completions.wait(ticket, timeout, yield);
    for (const cl::Event& event : events) {
        const cl_int status = status_of(event);
        if (status < CL_COMPLETE) throw cl::Error(status, "a command");
        if (status > CL_COMPLETE) throw std::runtime_error("it did not return in time");
    }

    std::vector<BufferId> damaged;
    std::span<const kernels::Checksum> parts = sums_;
    for (const auto& [buffer, tensor] : weights.tensors) {
        if (!stage.holds(buffer)) continue;
        if (number_of(add_parts(parts.first(tensor_parts))) != tensor.checksum)
            damaged.push_back(buffer);
        parts = parts.subspan(tensor_parts);
    }
    return damaged;
}

}  // namespace coild::pipe
