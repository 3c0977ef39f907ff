#include "pipe/machine/machine.h"

#include <spdlog/spdlog.h>

#include "pipe/compile/compile.h"
#include "pipe/machine/find_program.h"
#include "pipe/plan/digest.h"
#include "pipe/weights/adapters.h"
#include "pipe/weights/load.h"

namespace coild::pipe {
namespace {

/// Covers every parameter of every step, except those that only say how work is shared out or
/// how much room there is. Adapters change nothing for a task that has none, so they are left out.
std::string identity_of(const Device& device, const model::Graph& graph, Layout layout) {
    layout.adapters.clear();
    const Plan plan = compile(graph, layout);
    const ProgramSource program(plan, layout);
    std::string text = device.identity() + program.text + program.model_options;
    for (const Step& step : plan.steps) {
        kernels::StepParams params = step.params;
        params.group = params.columns = params.context = params.kv_blocks = params.pieces = 0;
        text.append(reinterpret_cast<const char*>(&params), sizeof params);
        for (const Operand& operand : step.operands)
            text += fmt::format(" {}+{}", operand.buffer, operand.offset_bytes);
    }
    return digest(text);
}

}  // namespace

Machine::Machine(const Device& target_device, WorkerPool& pool, const Source& source,
                 const EngineOptions& given, const model::Progress& progress, Content content) try
    : device(target_device),
      workers(pool),
      options(given),
      layout(source.choose_layout(options, device)),
      plan(compile(source.model.graph, layout)),
      pages(device, layout, source.model.tokenizer),
      allocation_bytes(options.allocation_bytes.value_or(device.max_buffer_bytes())),
      arena(device, plan, pages.buffers(), allocation_bytes) {
    if (layout.context_is_cut) {
        spdlog::warn("The context is {} tokens, as the model's own {} do not fit the memory.",
                     layout.context, source.model.graph.context);
    }
    if (layout.max_tasks < options.max_tasks) {
        spdlog::warn(
            "At most {} tasks run at once, as the recurrent states of more do not fit the memory.",
            layout.max_tasks);
    }
    const std::vector<Recipe> recipes = source.recipes(plan);
    const Converters converters(workers, options.in_background);
    weights = std::make_shared<const Weights>(
        content == Content::blank
            ? allocate_weights(device, plan, recipes, allocation_bytes)
            : load_weights(device, converters, plan, recipes, allocation_bytes, progress));
    adapter_digests = load_adapters(source, plan, layout, arena);
    identity = identity_of(device, source.model.graph, layout);
    program = find_program(device, source, plan, layout, options.cache_folder, progress);
    if (source.draft) {
        draft = std::make_unique<DraftModel>(
            device, converters, *source.draft,
            draft_layout(*source.draft, options, device, layout, plan), pages.buffers(),
            allocation_bytes, options.cache_folder, progress);
    }
    warm_up();
} catch (const cl::Error& error) {
    throw setup_error(error);
}

void Machine::warm_up() {
    std::vector<Step> steps = plan.steps;
    const Operand sizes = steps.front().operands.front();
    for (const Variant& variant : plan.variants) {
        if (!variant.name().starts_with("audit")) continue;
        steps.push_back(
            {"audit",
             plan.with_variant(variant, {.domain = kernels::domain_rows, .group = 1, .columns = 1}),
             std::vector(kernels::max_operands, sizes)});
    }
    const Launches launches = bind(steps, weights->places(arena));

    Events events;
    DomainSizes bounds{};
    bounds.fill(1);
    pages.send({}, 0, events);
    launches.enqueue(bounds, events);
    if (draft) draft->enqueue_pass(1, false, events);
    cl::Event::waitForEvents(events);
}

std::uint64_t planned_bytes(const Device& device, const Source& source,
                            const EngineOptions& options) {
    const Layout layout = source.choose_layout(options, device);
    const Plan plan = compile(source.model.graph, layout);
    check_fit(device, plan);
    if (!source.draft) return plan.bytes();
    const Layout beside = draft_layout(*source.draft, options, device, layout, plan);
    return plan.bytes() + compile(source.draft->model.graph, beside).bytes();
}

std::string Machine::fingerprint(const std::string& weights_version) const {
    return digest(identity + weights_version);
}

Machine::~Machine() {
    device.wait_for_queue();  // A pipeline that was abandoned may have left cycles queued.
}

}  // namespace coild::pipe
