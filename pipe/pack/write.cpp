#include "pipe/pack/write.h"

#include <deque>

#include <nlohmann/json.hpp>

#include "pipe/compile/choose_kernels.h"
#include "pipe/compile/compile.h"
#include "pipe/machine/machine.h"
#include "pipe/pack/pack.h"
#include "pipe/program/program.h"

namespace coild::pipe {
namespace {

constexpr std::size_t converting_budget_bytes = 256 << 20;

std::string bytes_of_floats(std::span<const float> values) {
    return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// The sections that come before the weights. All are small.
std::vector<std::pair<std::string, std::string>> model_sections(const model::Model& model,
                                                                const Manifest& manifest,
                                                                std::span<const float> factors) {
    std::vector<std::pair<std::string, std::string>> sections;
    sections.emplace_back(section_name::manifest, manifest_json(manifest));
    for (const auto& [name, content] : model.files)
        sections.emplace_back(section_name::files + name, content);
    if (!factors.empty())
        sections.emplace_back(section_name::head_factors, bytes_of_floats(factors));
    for (const auto& [name, tensor] : manifest.tensors) {
        if (!tensor.section.starts_with(section_name::values)) continue;
        std::vector<float> values(tensor.elements());
        model.checkpoint.read(name, 0, values);
        sections.emplace_back(tensor.section, bytes_of_floats(values));
    }
    return sections;
}

/// Converts several tensors at a time, and adds them in order. Returns their checksums.
std::map<BufferId, Checksum> add_weights(ContainerWriter& writer, WorkerPool& workers,
                                         const Plan& plan, std::span<const Recipe> recipes,
                                         const model::Progress& progress) {
    const auto size_of = [&](const Recipe& recipe) { return plan.buffers[recipe.buffer].bytes; };
    const auto convert = [&](const Recipe& recipe) {
        std::string bytes(size_of(recipe), '\0');
        recipe.read(std::as_writable_bytes(std::span(bytes)));
        const Checksum checksum = checksum_of(std::as_bytes(std::span(bytes)));
        return std::pair(std::move(bytes), checksum);
    };
    // Every second tensor or so is a small vector.
    const std::size_t most_at_once = 4 * workers.threads();
    std::deque<Job<std::pair<std::string, Checksum>>> converting;
    std::map<BufferId, Checksum> checksums;
    std::size_t started_bytes = 0, done_bytes = 0;
    auto next = recipes.begin();
    for (const Recipe& recipe : recipes) {
        for (; next != recipes.end() && converting.size() < most_at_once; ++next) {
            const std::size_t held = started_bytes - done_bytes + size_of(*next);
            if (!converting.empty() && held > converting_budget_bytes) break;
            converting.emplace_back(workers.lane(), [&convert, next] { return convert(*next); });
            started_bytes += size_of(*next);
        }
        const auto [bytes, checksum] = converting.front().get();
        converting.pop_front();
        writer.add(section_name::weights + plan.buffers[recipe.buffer].name, bytes);
        checksums[recipe.buffer] = checksum;
        done_bytes += bytes.size();
        if (progress) progress("Packing weights", done_bytes, plan.bytes(Role::weights));
    }
    return checksums;
}

}  // namespace

void write_pack(const Device& device, WorkerPool& workers, const Source& source,
                const EngineOptions& engine_options, const PackOptions& options,
                const model::Progress& progress) try {
    const model::Model& model = source.model;
    const Presets& presets = source.presets;
    const Layout layout = source.choose_layout(engine_options, device);
    const Plan plan = compile(model.graph, layout);
    const std::vector<float> factors = balance_factors(model.checkpoint, plan);
    const std::vector<Recipe> recipes = source.recipes(plan);
    const auto sections = model_sections(
        model, make_manifest(model, presets.fill(engine_options), layout, plan), factors);

    std::vector<std::string> names;
    names.reserve(sections.size() + recipes.size() + 4);
    for (const auto& [name, content] : sections) names.push_back(name);
    for (const Recipe& recipe : recipes)
        names.push_back(section_name::weights + plan.buffers[recipe.buffer].name);
    names.emplace_back(section_name::plan);
    if (!options.no_kernels)
        names.insert(names.end(),
                     {section_name::tuning, section_name::target, section_name::kernels});

    // What can fail quickly comes first: the output's folder, then the kernels, then the weights.
    ContainerWriter writer(options.output, names);
    std::string binary;
    if (!options.no_kernels) {
        EngineOptions whole = engine_options;
        whole.device_split.clear();
        const Machine blank(device, workers, source, whole, progress, Machine::Content::blank);
        binary = program_binary(blank.last.program);
        if (binary.empty()) {
            throw std::runtime_error(device.name() +
                                     " gives out no compiled kernels; pack with --no-kernels.");
        }
    }
    for (const auto& [name, content] : sections) writer.add(name, content);
    const std::map<BufferId, Checksum> checksums =
        add_weights(writer, workers, plan, recipes, progress);
    writer.add(section_name::plan, plan_json(plan, factors, checksums));
    if (!options.no_kernels) {
        nlohmann::json tunings;
        tunings[layout.tuning_key] = find_tuning(engine_options, presets, layout);
        writer.add(section_name::tuning, tunings.dump());
        writer.add(section_name::target,
                   target_json(make_target(device, ProgramSource(plan, layout))));
        writer.add(section_name::kernels, binary);
    }
    writer.commit();
} catch (const cl::Error& error) {
    throw setup_error(error);
}

}  // namespace coild::pipe
