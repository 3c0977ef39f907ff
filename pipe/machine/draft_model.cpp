#include "pipe/machine/draft_model.h"

#include <algorithm>

#include "pipe/compile/compile.h"
#include "pipe/machine/find_program.h"

namespace coild::pipe {
namespace {

/// An idle pass costs one launch if the plan is fused, and hundreds otherwise.
constexpr std::uint32_t max_fused_passes = 5, max_unfused_passes = 3;

/// The bytes of weights that one row reads.
double bytes_read(const Plan& plan) {
    double bytes = 0;
    for (const Step& step : plan.steps) {
        const std::uint32_t kernel = step.params.kernel_id;
        if (kernel == kernels::kernel_embed) continue;
        const double share = kernel == kernels::kernel_experts
                                 ? static_cast<double>(step.params.chosen) / step.params.experts
                                 : 1;
        for (const Operand& operand : step.operands) {
            const Buffer& buffer = plan.buffers[operand.buffer];
            if (buffer.role == Role::weights) bytes += share * static_cast<double>(buffer.bytes);
        }
    }
    return bytes;
}

/// A draft model is quantised to q8 by default, since its speed matters more than its precision.
std::string draft_weights(const Source& draft, const EngineOptions& options) {
    if (!options.draft_weights.empty() || draft.presets.weights) return options.draft_weights;
    const model::Model& model = draft.model;
    return model::choose_formats(model.graph, model.checkpoint, "").usual->is_quantized() ? ""
                                                                                          : "q8";
}

}  // namespace

Layout draft_layout(const Source& draft, const EngineOptions& options, const Device& device,
                    const Layout& served, const Plan& served_plan) {
    EngineOptions own = options;
    own.weights = draft_weights(draft, options);
    own.kv_type = kv_type_name(served.kv_type);
    own.kernels = served.kernel_family();
    own.context = served.context;
    own.kv_memory_bytes = 0;
    Layout layout = draft.choose_layout(own, device);
    Drafting& drafting = layout.drafting.emplace(Drafting{layout.vocabulary, layout.context});
    layout.context = served.context;
    layout.vocabulary = served.vocabulary;
    layout.tokens = served.tokens;
    layout.kv_blocks = served.kv_blocks;
    // A task has room for draft tokens only if it can have two rows.
    layout.max_logit_rows = std::clamp(options.speculation / 2, 1U, served.max_tasks);

    // On two Zen 3 cores, a model of 135M takes 1.3 times as long for each byte of weights as one
    // of 1.7B, and a second row adds a tenth to a cycle. The other devices' costs are estimates.
    constexpr double small_model_factor = 1.3;
    const double share = bytes_read(compile(draft.model.graph, layout)) / bytes_read(served_plan);
    drafting.pass_cost = static_cast<float>(small_model_factor * share);
    drafting.row_cost = !device.is_cpu() ? 0.02F : device.host_features().vnni ? 0.05F : 0.1F;
    return layout;
}

DraftProgram compile_draft(const Source& draft, EngineOptions options, const Stage& served,
                           const model::Progress& progress) {
    const Device& device = served.device;
    for (;;) {
        Layout layout = draft_layout(draft, options, device, served.layout, served.plan);
        Plan plan = compile(draft.model.graph, layout);
        cl::Program program =
            find_program(device, draft, plan, layout, options.cache_folder, progress);
        if (fits_work_groups(device, program, plan, layout))
            return {std::move(layout), std::move(plan), std::move(program)};
        options.tuning["TEAM"] = static_cast<int>(layout.team / 2);
    }
}

DraftModel::DraftModel(const Source& source, DraftProgram compiled, const Stage& served,
                       const Converters& converters, const model::Progress& progress)
    : layout_(std::move(compiled.layout)),
      plan_(std::move(compiled.plan)),
      arena_(served.device, plan_, served.pages.buffers(), served.allocation_bytes),
      weights_(load_weights(served.device, converters, plan_, source.recipes(plan_),
                            served.allocation_bytes, progress)),
      program_(std::move(compiled.program)),
      // Nearly every pass has only a row or two, so all use the steps for the fewest rows.
      launches_(served.device, program_, plan_, layout_,
                plan_.shortcuts.empty() ? plan_.steps : plan_.shortcuts.front().steps,
                weights_.places(arena_)) {}

void DraftModel::enqueue(const Batch& batch, Events& events) const {
    std::uint32_t passes = 0;
    for (const Grant& grant : batch) passes = std::max(passes, grant.draft_rows);
    passes = std::min(passes, layout_.fused ? max_fused_passes : max_unfused_passes);
    for (std::uint32_t pass = 0; pass < passes; pass++)
        enqueue_pass(static_cast<std::uint32_t>(batch.size()), pass == 0, events);
}

void DraftModel::enqueue_pass(std::uint32_t tasks, bool is_first, Events& events) const {
    DomainSizes sizes{};
    sizes.fill(tasks);
    sizes[kernels::domain_once] = 1;
    if (is_first) sizes[kernels::domain_rows] = sizes[kernels::domain_tiles] = layout_.max_rows;
    for (const auto domain :
         {kernels::domain_tiles, kernels::domain_final_tiles, kernels::domain_split_tiles})
        sizes[domain] += layout_.attention_pieces - 1;
    launches_.enqueue(sizes, events);
}

}  // namespace coild::pipe
