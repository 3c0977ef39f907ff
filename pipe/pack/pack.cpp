#include "pipe/pack/pack.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "model/io/error.h"

namespace coild::pipe {

Pack::Pack(const std::filesystem::path& path)
    : container_(path), manifest_(read_manifest(container_)) {
    if (container_.contains(section_name::plan))
        plan_ = read_packed_plan(parse_section(container_, section_name::plan).root());
    if (container_.contains(section_name::tuning)) {
        // Its members are named by keys, and a key covers the version of the kernels.
        const model::JsonFile tunings = parse_section(container_, section_name::tuning);
        for (const auto& [key, choices] : tunings.root().members()) {
            for (const auto& [choice, value] : choices.members()) {
                tunings_[std::string(key)].emplace(choice, value.integer(INT32_MIN, INT32_MAX));
            }
        }
    }
    if (container_.contains(section_name::target) && container_.contains(section_name::kernels))
        target_ = read_target(parse_section(container_, section_name::target).root());
}

Presets Pack::presets(const model::Graph& graph) const {
    const auto is_exact = [](const auto& named) { return named.second.exact; };
    return {.weights = manifest_.formats(graph),
            .convertible = std::ranges::all_of(manifest_.tensors, is_exact),
            .kv_type = manifest_.kv_type,
            .kernels = manifest_.kernels,
            .context = manifest_.context,
            .tunings = tunings_};
}

model::ModelFiles Pack::files() const {
    const std::string_view prefix = section_name::files;
    model::ModelFiles files;
    for (const Section& section : container_.sections()) {
        if (section.name.starts_with(prefix))
            files[section.name.substr(prefix.size())] = container_.read(section.name);
    }
    return files;
}

std::vector<float> Pack::head_factors() const {
    if (!manifest_.is_balanced()) return {};
    const std::string bytes = container_.read(section_name::head_factors);
    std::vector<float> factors(bytes.size() / sizeof(float));
    std::ranges::copy(std::span(bytes).first(factors.size() * sizeof(float)),
                      reinterpret_cast<char*>(factors.data()));
    return factors;
}

std::optional<std::string> Pack::kernels_for(const Plan& plan, const Target& target) const {
    if (!target_) {
        spdlog::info("{} has no compiled kernels; building them from the model's config.", name());
        return std::nullopt;
    }
    std::string reason = plan_mismatch(plan_, plan);
    if (reason.empty()) reason = target_mismatch(*target_, target);
    if (reason.empty()) return container_.read(section_name::kernels);
    spdlog::warn(
        "Rebuilding the plan and the kernels of {} from the model's config, as {}. `coild pack` "
        "makes a pack that starts at once from it.",
        name(), reason);
    return std::nullopt;
}

const PackedTensor& Pack::tensor(const std::string& name) const {
    const auto found = manifest_.tensors.find(name);
    if (found == manifest_.tensors.end())
        model::fail("{} has no tensor {}.", this->name(), model::printable(name));
    return found->second;
}

TensorReader Pack::reader(const PackedTensor& tensor) const {
    return {tensor, container_.file(), container_.section(tensor.section).offset};
}

bool Pack::contains(const std::string& name) const {
    return manifest_.tensors.contains(name);
}

void Pack::read(const std::string& name, std::uint64_t first, std::span<float> out) const {
    exact_reader(name).read(first, out);
}

model::QuantBlocks Pack::read_quants(const std::string& name, std::uint64_t first,
                                     std::size_t count) const {
    return exact_reader(name).read_quants(first, count);
}

TensorReader Pack::exact_reader(const std::string& name) const {
    const PackedTensor& found = tensor(name);
    if (found.exact) return reader(found);
    model::fail(
        "{} holds {} only in quantised form, without the values that it came from. Use the model "
        "that the pack was made from, or a pack in f32, f16 or bf16.",
        this->name(), model::printable(name));
}

}  // namespace coild::pipe
