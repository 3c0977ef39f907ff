#include "pipe/machine/machine.h"

#include <spdlog/spdlog.h>

#include "pipe/compile/compile.h"
#include "pipe/machine/find_program.h"
#include "pipe/machine/identity.h"
#include "pipe/plan/digest.h"
#include "pipe/weights/adapters.h"
#include "pipe/weights/load.h"

namespace coild::pipe {
namespace {

Weights load_stages(const Machine& machine, const Source& source, const Converters& converters,
                    const model::Progress& progress, Machine::Content content) {
    const std::vector<Recipe> recipes = source.recipes(machine.plan);
    Weights weights;
    for (const Stage& stage : machine.stages) {
        std::vector<Recipe> own = recipes;
        std::erase_if(own, [&](const Recipe& recipe) { return !stage.holds(recipe.buffer); });
        weights.tensors.merge(
            (content == Machine::Content::blank
                 ? allocate_weights(stage.device, stage.plan, own, stage.allocation_bytes)
                 : load_weights(stage.device, converters, stage.plan, own, stage.allocation_bytes,
                                progress))
                .tensors);
    }
    for (auto& [buffer, tensor] : weights.tensors)
        tensor.is_copy = machine.plan.buffers[buffer].is_copy;
    return weights;
}

}  // namespace

Machine::Machine(const Devices& devices, WorkerPool& pool, const Source& source,
                 const EngineOptions& given, const model::Progress& progress, Content content) try
    : workers(pool), options(given), last(add_stages(devices, source, progress)) {
    if (layout.context_is_cut) {
        spdlog::warn("The context is {} tokens, as the model's own {} do not fit the memory.",
                     layout.context, source.model.graph.context);
    }
    if (layout.max_tasks < options.max_tasks) {
        spdlog::warn(
            "At most {} tasks run at once, as the recurrent states of more do not fit the memory.",
            layout.max_tasks);
    }
    const Converters converters(workers, options.in_background);
    weights =
        std::make_shared<const Weights>(load_stages(*this, source, converters, progress, content));
    for (const Stage& stage : stages) load_adapters(source, stage.plan, layout, stage.arena);
    adapter_digests = digests_of_adapters(source);
    identity = identity_of(source.model.graph, stages);
    if (source.draft) {
        draft = std::make_unique<DraftModel>(*source.draft,
                                             compile_draft(*source.draft, options, last, progress),
                                             last, converters, progress);
    }
    warm_up();
} catch (const cl::Error& error) {
    throw setup_error(error);
}

Stage& Machine::add_stages(const Devices& devices, const Source& source,
                           const model::Progress& progress) {
    std::vector<StagePlan> planned = plan_stages(devices, source, options);
    std::vector<cl::Program> programs;
    for (const auto& [device, own_layout, own_plan, inputs] : planned) {
        programs.push_back(
            find_program(*device, source, own_plan, own_layout, options.cache_folder, progress));
        if (fits_work_groups(*device, programs.back(), own_plan, own_layout)) continue;
        options.tuning["TEAM"] = static_cast<int>(own_layout.team / 2);
        return add_stages(devices, source, progress);
    }
    for (std::size_t i = 0; i < planned.size(); i++) {
        std::vector<BufferId> inputs = planned[i].inputs;
        stages.emplace_back(std::move(planned[i]), programs[i], source.model.tokenizer, options);
        if (i != 0) handovers.emplace_back(stages[i - 1], stages[i], std::move(inputs));
    }
    return stages.back();
}

const Stage& Machine::stage_of(BufferId buffer) const {
    return *std::ranges::find_if(stages, [&](const Stage& stage) { return stage.holds(buffer); });
}

std::size_t Machine::bytes(Role role) const {
    std::size_t total = 0;
    for (const Stage& stage : stages) total += stage.plan.bytes(role);
    return total;
}

void Machine::warm_up() {
    for (Stage& stage : stages) {
        // With no rows a kernel does nothing, so any step of a variant will do for all.
        std::vector<Step> steps{stage.plan.steps.front()};
        for (const Variant& variant : stage.plan.variants) {
            if (variant.kernel_id == kernels::kernel_gather) continue;
            steps.push_back(
                {variant.name(),
                 stage.plan.with_variant(
                     variant, {.domain = kernels::domain_rows, .group = 1, .columns = 1}),
                 std::vector(kernels::max_operands, steps.front().operands.front())});
        }
        const Launches launches = stage.bind(steps, stage.arena.places());
        Events events;
        DomainSizes bounds{};
        bounds.fill(1);
        stage.pages.send({}, 0, events);
        launches.enqueue(bounds, events);
        if (draft) draft->enqueue_pass(1, false, events);
        cl::Event::waitForEvents(events);
    }
}

std::vector<DeviceShare> planned_shares(const Devices& devices, const Source& source,
                                        const EngineOptions& options) {
    std::vector<DeviceShare> shares;
    for (const auto& [device, layout, plan, inputs] : plan_stages(devices, source, options)) {
        shares.push_back({device, plan.bytes()});
        if (!source.draft) continue;
        const Layout beside = draft_layout(*source.draft, options, *device, layout, plan);
        shares.back().bytes += compile(source.draft->model.graph, beside).bytes();
    }
    return shares;
}

std::string Machine::fingerprint(const std::string& weights_version) const {
    return digest(identity + weights_version);
}

Machine::~Machine() {
    // A pipeline that was abandoned may have left cycles queued.
    for (const Stage& stage : stages) stage.device.wait_for_queue();
}

}  // namespace coild::pipe
