#include "pipe/machine/stage.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "pipe/compile/choose_kernels.h"
#include "pipe/compile/compile.h"
#include "pipe/compile/split.h"

namespace coild::pipe {
namespace {

/// Returns each device's share of the layers, and drops the devices that have none. Unless the
/// shares are given, a CPU comes first, since the output head is best on a GPU.
std::vector<double> choose_layer_shares(Devices& devices, const Source& source,
                                        const EngineOptions& options) {
    std::vector<double> shares = options.device_split;
    if (shares.empty() && devices.all.size() == 1) return {1};
    if (shares.empty()) {
        std::ranges::stable_sort(devices.all, std::greater(), &Device::is_cpu);
        std::vector<DeviceCapacity> capacities;
        for (const Device* device : devices.all)
            capacities.push_back(
                {device->memory_bytes(), device->is_cpu() && !devices.last().is_cpu()});
        shares = shares_by_memory(
            compile(source.model.graph, source.choose_layout(options, devices)), capacities);
    }
    if (shares.size() != devices.all.size() || std::ranges::max(shares) <= 0) {
        throw std::invalid_argument(fmt::format(
            "--device-split must have a share for each of the {} devices, and not all 0.",
            devices.all.size()));
    }
    std::vector<const Device*> used;
    for (std::size_t i = 0; i < shares.size(); i++)
        if (shares[i] != 0) used.push_back(devices.all[i]);
    devices.all = used;
    std::erase(shares, 0);
    return shares;
}

}  // namespace

std::vector<StagePlan> plan_stages(const Devices& listed, const Source& source,
                                   const EngineOptions& options) {
    const model::Graph& graph = source.model.graph;
    Devices devices = listed;
    const std::vector<double> shares = choose_layer_shares(devices, source, options);
    Layout layout = source.choose_layout(options, devices);
    Plan whole = compile(graph, layout);
    if (shares.size() == 1) {
        check_fit(devices.last(), whole);
        return {{&devices.last(), std::move(layout), std::move(whole)}};
    }
    if (source.draft)
        throw std::invalid_argument("A model that is split over devices cannot have a --draft.");

    const std::vector<std::uint32_t> cuts = choose_cuts(whole, shares);
    std::vector<StagePlan> stages;
    for (const Device* device : devices.all) {
        const std::size_t number = stages.size();
        choose_kernels(graph, options, source.presets, *device, layout);
        stages.push_back({device, layout, compile(graph, layout, cuts, number)});
        if (number != 0) stages.back().inputs = buffers_across(whole, cuts[number - 1]);
        check_fit(*device, stages.back().plan);
    }
    return stages;
}

Stage::Stage(StagePlan planned, cl::Program compiled, const model::Tokenizer& tokenizer,
             const EngineOptions& options)
    : device(*planned.device),
      layout(std::move(planned.layout)),
      plan(std::move(planned.plan)),
      program(std::move(compiled)),
      pages(device, layout, tokenizer),
      allocation_bytes(options.allocation_bytes.value_or(device.max_buffer_bytes())),
      arena(device, plan, pages.buffers(), allocation_bytes) {}

}  // namespace coild::pipe
