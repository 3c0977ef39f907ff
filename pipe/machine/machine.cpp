#include "pipe/machine/machine.h"

#include <spdlog/spdlog.h>

#include "pipe/compile/compile.h"
#include "pipe/plan/digest.h"
#include "pipe/program/kernel_cache.h"
#include "pipe/program/program.h"
#include "pipe/weights/load.h"

namespace coild::pipe {
namespace {

/// The program as it was compiled before: the source's, or else the kernel cache's.
std::optional<cl::Program> stored_program(const Machine& machine, const Source& source,
                                          const ProgramSource& text, const Target& target) {
    const auto load = [&](const std::optional<std::string>& binary) {
        return binary ? load_program(machine.device, text, *binary) : std::nullopt;
    };
    std::optional<cl::Program> program = load(source.find_kernels(machine.plan, target));
    if (!program && !machine.options.cache_folder.empty())
        program = load(read_cached_program(machine.options.cache_folder, target));
    return program;
}

/// Covers every parameter of every step, except those that only say how work is shared out or
/// how much room there is.
std::string identity_of(const Device& device, const ProgramSource& program, const Plan& plan) {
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
    weights = std::make_shared<const Weights>(
        content == Content::blank
            ? allocate_weights(device, plan, recipes, allocation_bytes)
            : load_weights(device, workers, plan, recipes, allocation_bytes, progress));

    const ProgramSource text(plan, layout);
    identity = identity_of(device, text, plan);
    const Target target = make_target(device, text);
    if (auto stored = stored_program(*this, source, text, target)) {
        program = std::move(*stored);
        warm_up();
        return;
    }
    if (progress) progress("Compiling kernels", 0, 1);
    program = build_program(device, text);
    warm_up();
    if (!options.cache_folder.empty())
        cache_program(options.cache_folder, target, [&] { return program_binary(program); });
    if (progress) progress("Compiling kernels", 1, 1);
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

    // PoCL makes code for a small grid and for a large one separately.
    for (const std::uint32_t size : {1U, layout.max_rows}) {
        Events events;
        DomainSizes bounds{};
        bounds.fill(size);
        bounds[kernels::domain_once] = 1;
        pages.send({}, 0, events);
        launches.enqueue(bounds, events);
        cl::Event::waitForEvents(events);
    }
}

std::string Machine::fingerprint(const std::string& weights_version) const {
    return digest(identity + weights_version);
}

Machine::~Machine() {
    clFinish(device.queue()());  // A pipeline that was abandoned may have left cycles queued.
}

}  // namespace coild::pipe
