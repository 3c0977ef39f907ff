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
        for (const BufferId buffer :
             find_damage(weights, completions, Clock::now() + timeout, yield)) {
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

std::vector<BufferId> Scrubber::find_damage(const Weights& weights, CompletionSignal& completions,
                                            Clock::time_point deadline, const Yield& yield) {
    if (log_.bytes() == 0) {
        sums_.resize(weights.tensors.size() * tensor_parts);
        log_ = DeviceMemory(machine_.device, std::span(sums_).size_bytes());
    }
    std::vector<Step> steps;
    for (const auto& [buffer, tensor] : weights.tensors) {
        const auto entry = static_cast<std::uint32_t>(steps.size() * tensor_parts);
        steps.push_back(audit_tensor_step(machine_.plan, buffer, entry));
    }
    BufferPlaces places = weights.places(machine_.arena);
    places.emplace_back(log_);
    const Launches launches = machine_.bind(steps, places);

    Events events;
    launches.enqueue({1}, events);
    copy(std::span(sums_), DevicePtr<kernels::Checksum>(log_), &events);
    const CompletionSignal::Ticket ticket = completions.signal_after(events.back());
    machine_.device.queue().flush();
    completions.wait(ticket, deadline, yield);
    for (const cl::Event& event : events) {
        const cl_int status = event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>();
        if (status < CL_COMPLETE) throw cl::Error(status, "a command");
        if (status > CL_COMPLETE) throw std::runtime_error("it did not return in time");
    }

    std::vector<BufferId> damaged;
    std::span<const kernels::Checksum> parts = sums_;
    for (const auto& [buffer, tensor] : weights.tensors) {
        if (number_of(add_parts(parts.first(tensor_parts))) != tensor.checksum)
            damaged.push_back(buffer);
        parts = parts.subspan(tensor_parts);
    }
    return damaged;
}

}  // namespace coild::pipe
