#include "pipe/pack/inspect.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "model/io/error.h"
#include "pipe/async/worker_pool.h"
#include "pipe/device/quota.h"
#include "pipe/pack/pack.h"

namespace coild::pipe {
namespace {

using model::printable;
using model::with_commas;

void print_pack_json(const Container& container, std::ostream& out) {
    nlohmann::json root;
    root["version"] = pack_version;
    root["bytes"] = container.file().size();
    for (const Section& section : container.sections()) {
        nlohmann::json& entry = root["sections"].emplace_back();
        entry["name"] = section.name;
        entry["offset"] = section.offset;
        entry["bytes"] = section.bytes;
        entry["hash"] = fmt::format("{:016x}", section.hash);
    }
    for (const char* name :
         {section_name::manifest, section_name::plan, section_name::tuning, section_name::target})
        root[name] =
            container.contains(name) ? model::parse_json(container.read(name), name) : nullptr;
    out << root.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) << '\n';
}

void print_summary(const Pack& pack, std::ostream& out) {
    const auto line = [&](std::string_view label, std::string_view value) {
        if (!value.empty()) out << fmt::format("{:<14}{}\n", label, value);
    };
    const Manifest& manifest = pack.manifest();
    const model::JsonFile config =
        parse_section(pack.container(), std::string(section_name::files) + "config.json");
    line("format", fmt::format("version {}, {} bytes, every hash matches", pack_version,
                               with_commas(pack.container().file().size())));
    line("architecture", printable(config["model_type"].text()));
    line("weights", fmt::format("{} in the coil, {} in the head", manifest.weights.coil.name,
                                manifest.weights.head.name));
    line("--kv-type", printable(manifest.kv_type));
    line("--kernels", printable(manifest.kernels));
    line("--context", manifest.context != 0 ? std::to_string(manifest.context) : "");
    if (!pack.target()) return line("kernels", "none");

    const Target& target = *pack.target();
    line("platform", printable(target.platform));
    line("device", printable(target.device));
    line("driver", printable(target.driver));
    line("CPU features", printable(target.cpu_features));
    std::string tuning;
    for (const auto& [key, choices] : pack.presets().tunings) {
        for (const auto& [name, value] : choices)
            tuning += fmt::format("{}{}={}", tuning.empty() ? "" : " ", printable(name), value);
    }
    line("tuning", tuning.empty() ? "the defaults" : tuning);
}

void print_sections(const Container& container, std::ostream& out) {
    out << fmt::format("\n{:>15} {:>15}  {:<16}  section\n", "offset", "bytes", "hash");
    for (const Section& section : container.sections()) {
        out << fmt::format("{:>15} {:>15}  {:016x}  {}\n", with_commas(section.offset),
                           with_commas(section.bytes), section.hash, printable(section.name));
    }
}

void print_tensors(const Manifest& manifest, std::ostream& out) {
    out << fmt::format("\n{:<12} {:<16} tensor\n", "layout", "shape");
    for (const auto& [name, tensor] : manifest.tensors) {
        std::string shape;
        for (const std::uint64_t length : tensor.info.shape)
            shape += fmt::format("{}{}", shape.empty() ? "" : " x ", length);
        out << fmt::format("{:<12} {:<16} {}\n",
                           tensor.panels ? panels_tag(*tensor.panels) : std::string(plain_tag),
                           shape, printable(name));
    }
}

void print_steps(const PackedPlan& plan, std::ostream& out) {
    if (plan.steps.empty()) {
        out << "\nIt has no plan that this version of coild can read.\n";
        return;
    }
    out << fmt::format("\n{:<32} {:<10} reads -> writes\n", "step", "kernel");
    for (const PackedStep& step : plan.steps) {
        out << fmt::format("{:<32} {:<10}", printable(step.name), printable(step.kernel));
        for (const std::string& operand : step.operands)
            if (std::ranges::count(step.writes, operand) == 0) out << ' ' << printable(operand);
        out << " ->";
        for (const std::string& operand : step.writes) out << ' ' << printable(operand);
        out << '\n';
    }
}

}  // namespace

void inspect_pack(const std::filesystem::path& path, bool json, std::ostream& out) {
    const Pack pack(path);
    WorkerPool workers(usable_cpus());
    pack.container().verify(workers);
    if (json) return print_pack_json(pack.container(), out);
    print_summary(pack, out);
    print_sections(pack.container(), out);
    print_tensors(pack.manifest(), out);
    print_steps(pack.plan(), out);
}

}  // namespace coild::pipe
