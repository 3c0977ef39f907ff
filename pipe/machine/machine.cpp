#include "pipe/machine/machine.h"

#include "pipe/compile/choose_layout.h"
#include "pipe/machine/warm_up.h"
#include "pipe/pack/load.h"
#include "pipe/plan/digest.h"
#include "pipe/program/kernel_cache.h"
#include "pipe/program/program.h"
#include "pipe/weights/load.h"

namespace coild::pipe {
namespace {

Weights put_weights(const Machine& machine, const model::Model& model, std::size_t allocation_bytes,
                    Machine::Content content, const model::Progress& progress) {
    const Device& device = machine.device;
    const Plan& plan = machine.plan;
    const std::shared_ptr<const Pack> pack = Pack::of(model);
    if (pack && content == Machine::Content::weights)
        return load_pack_weights(pack, model, device, machine.workers, plan, allocation_bytes,
                                 progress);
    const std::vector<Recipe> recipes = recipes_for(model, plan);
    if (content == Machine::Content::blank)
        return allocate_weights(device, plan, recipes, allocation_bytes);
    return load_weights(device, machine.workers, plan, recipes, allocation_bytes, progress);
}

/// The program as it was compiled before: the pack's, or else the kernel cache's.
std::optional<cl::Program> stored_program(const Machine& machine, const Pack* pack,
                                          const std::filesystem::path& cache_folder,
                                          const Target& target) {
    const auto load = [&](const std::optional<std::string>& binary) {
        return binary ? load_program(machine.device, machine.layout, *binary) : std::nullopt;
    };
    std::optional<cl::Program> program;
    if (pack != nullptr) program = load(pack->kernels_for(machine.plan, target));
    if (!program && !cache_folder.empty())
        program = load(read_cached_program(cache_folder, target));
    return program;
}

std::string identity_of(const Device& device, const Layout& layout, const Plan& plan) {
    std::string scales;
    for (const Step& step : plan.steps) scales += fmt::format(" {}", step.shape.scale);
    return digest(device.identity() + program_identity(layout) + scales);
}

}  // namespace

Machine::Machine(const Device& device, WorkerPool& workers, const model::Model& model,
                 const EngineOptions& options, const model::Progress& progress, Content content) try
    : device(device),
      workers(workers),
      options(options),
      layout(choose_layout(model, options, device, presets_of(model))),
      plan(make_plan(model.network, layout)),
      identity(identity_of(device, layout, plan)),
      pages(device, layout, model.tokenizer),
      arena(device, plan, pages.buffers(),
            options.allocation_bytes.value_or(device.max_buffer_bytes())) {
    weights = std::make_shared<const Weights>(
        put_weights(*this, model, options.allocation_bytes.value_or(device.max_buffer_bytes()),
                    content, progress));

    const Target target = make_target(device, layout);
    if (auto stored = stored_program(*this, Pack::of(model).get(), options.cache_folder, target)) {
        program = std::move(*stored);
        warm_up(*this);
        return;
    }
    if (progress) progress("Compiling kernels", 0, 1);
    program = build_program(device, layout);
    warm_up(*this);
    if (!options.cache_folder.empty())
        cache_program(options.cache_folder, target, [&] { return program_binary(program); });
    if (progress) progress("Compiling kernels", 1, 1);
} catch (const cl::Error& error) {
    throw setup_error(error);
}

std::string Machine::fingerprint(const std::string& weights_version) const {
    return digest(identity + weights_version);
}

Machine::~Machine() {
    clFinish(device.queue()());  // A pipeline that was abandoned may have left cycles queued.
}

}  // namespace coild::pipe
