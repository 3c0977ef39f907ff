#include "pipe/engine/inspect.h"

#include <algorithm>

#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include "model/architectures/architecture.h"
#include "model/graph/describe.h"
#include "model/io/error.h"
#include "pipe/async/worker_pool.h"
#include "pipe/compile/compile.h"
#include "pipe/device/quota.h"
#include "pipe/pack/pack.h"

namespace coild::pipe {
namespace {

using model::printable;
using model::with_commas;

nlohmann::json graph_json(const model::Graph& graph) {
    nlohmann::json nodes;
    for (const model::Node& node : graph.nodes) {
        const model::Description description = model::describe(node);
        nlohmann::json& entry = nodes.emplace_back();
        entry = {{"operation", description.operation},
                 {"inputs", node.inputs},
                 {"width", node.width},
                 {"tensors", description.tensors}};
        if (node.layer) entry["layer"] = *node.layer;
        for (const auto& [name, value] : description.settings) entry["settings"][name] = value;
    }
    return nodes;
}

void print_json(const nlohmann::json& root, std::ostream& out) {
    out << root.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) << '\n';
}

model::JsonFile packed_config(const Pack& pack) {
    return parse_section(pack.container(), std::string(section_name::files) + "config.json");
}

/// Nothing if the pack is of a model that only a later coild can serve.
std::optional<model::Graph> graph_of(const std::shared_ptr<const Pack>& pack) {
    try {
        const model::JsonFile config = packed_config(*pack);
        return model::read_graph(config.root(), model::Checkpoint(pack));
    } catch (const std::runtime_error& error) {
        spdlog::warn("Its graph cannot be shown. {}", error.what());
        return std::nullopt;
    }
}

void print_line(std::string_view label, std::string_view value, std::ostream& out) {
    if (!value.empty()) out << fmt::format("{:<14}{}\n", label, value);
}

nlohmann::json pack_json(const Container& container) {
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
    return root;
}

void print_summary(const Pack& pack, std::ostream& out) {
    const auto line = [&](std::string_view label, std::string_view value) {
        print_line(label, value, out);
    };
    const Manifest& manifest = pack.manifest();
    const model::JsonFile config = packed_config(pack);
    line("format", fmt::format("version {}, {} bytes, every hash matches", pack_version,
                               with_commas(pack.container().file().size())));
    line("architecture", printable(config["model_type"].text()));
    line("weights", fmt::format("{} in the coil, {} in the head", manifest.coil->name,
                                manifest.output_head->name));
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
    for (const auto& [key, choices] : pack.tunings()) {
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
        out << fmt::format("{:<12} {:<16} {}\n", tensor.layout_tag(), shape, printable(name));
    }
}

void print_steps(std::span<const PackedStep> steps, std::ostream& out) {
    if (steps.empty()) {
        out << "\nIt has no plan that this version of coild can read.\n";
        return;
    }
    out << fmt::format("\n{:<32} {:<12} {:<14} reads -> writes\n", "step", "kernel", "variant");
    for (const PackedStep& step : steps) {
        out << fmt::format("{:<32} {:<12} {:<14}", printable(step.name), printable(step.kernel),
                           printable(step.variant));
        for (const std::string& operand : step.operands)
            if (std::ranges::count(step.writes, operand) == 0) out << ' ' << printable(operand);
        out << " ->";
        for (const std::string& operand : step.writes) out << ' ' << printable(operand);
        out << '\n';
    }
}

}  // namespace

void inspect_pack(const std::filesystem::path& path, bool json, std::ostream& out) {
    const auto pack = std::make_shared<const Pack>(path);
    WorkerPool workers(usable_cpus());
    pack->container().verify(workers);
    const std::optional<model::Graph> graph = graph_of(pack);
    if (json) {
        nlohmann::json root = pack_json(pack->container());
        root["graph"] = graph ? graph_json(*graph) : nullptr;
        return print_json(root, out);
    }
    print_summary(*pack, out);
    print_sections(pack->container(), out);
    print_tensors(pack->manifest(), out);
    if (graph) out << '\n' << model::graph_text(*graph);
    print_steps(pack->plan().steps, out);
}

void inspect_model(const Source& source, const Device& device, const EngineOptions& options,
                   bool json, std::ostream& out) {
    const model::Model& model = source.model;
    const Layout layout = source.choose_layout(options, device);
    const Plan plan = compile(model.graph, layout);
    if (json) {
        nlohmann::json root{{"architecture", model.architecture},
                            {"graph", graph_json(model.graph)}};
        root["plan"]["steps"] = steps_json(packed_steps(plan));
        for (const auto& [name, format] : layout.weights.of_tensor)
            root["formats"][name] = format->name;
        return print_json(root, out);
    }
    print_line("architecture", model.architecture, out);
    print_line("device", printable(device.name()), out);
    print_line("weights",
               fmt::format("{}, {} bytes", layout.weights.usual->name,
                           with_commas(plan.bytes(Role::weights))),
               out);
    print_line("KV cache", with_commas(plan.bytes(Role::cache)) + " bytes", out);
    out << '\n' << model::graph_text(model.graph);
    print_steps(packed_steps(plan), out);
}

}  // namespace coild::pipe
