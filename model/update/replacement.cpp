#include "model/update/replacement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/architectures/architecture.h"
#include "model/checkpoint/model_files.h"
#include "model/gguf/gguf_model.h"
#include "model/graph/describe.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

using Replacement = std::map<std::string, StoredParameter>;

StoredParameter fit_to_parameter(const Checkpoint& checkpoint, const std::string& name,
                                 const Parameter& parameter, const std::string& origin) {
    const TensorInfo info = checkpoint.info(name);
    const bool is_transposed = info.transposed != parameter.transposed;
    std::vector<std::uint64_t> expected = parameter.shape;
    if (is_transposed) std::ranges::reverse(expected);
    require_shape(origin, name, info.shape, expected);
    return {checkpoint, name, is_transposed};
}

void require_same_graph(const Graph& served, const Graph& other, const std::string& origin) {
    const auto same = [&](std::string_view what, const auto& ours, const auto& theirs) {
        if (ours == theirs) return;
        fail(
            "{} is another model than the one being served: {} is {}, not {}. Restart coild "
            "to serve it.",
            origin, what, printable(fmt::to_string(theirs)), printable(fmt::to_string(ours)));
    };
    const auto tying = [](const Graph& graph) -> std::string_view {
        return graph.is_tied() ? "tied" : "separate";
    };
    same("its number of layers", served.layers(), other.layers());
    same("its width", served.width(), other.width());
    same("its context", served.context, other.context);
    same("its vocabulary", served.vocabulary(), other.vocabulary());
    same("its output head", tying(served), tying(other));
    for (std::size_t id = 0; id < std::min(served.nodes.size(), other.nodes.size()); id++) {
        const Description ours = describe(served.nodes[id]), theirs = describe(other.nodes[id]);
        same(fmt::format("its operation %{}", id), ours.operation, theirs.operation);
        const auto same_setting = [&](std::string_view name, const auto& a, const auto& b) {
            same(fmt::format("the value of {} in its {} %{}", name, ours.operation, id), a, b);
        };
        same_setting("inputs", fmt::to_string(fmt::join(served.nodes[id].inputs, ", ")),
                     fmt::to_string(fmt::join(other.nodes[id].inputs, ", ")));
        same_setting("width", served.nodes[id].width, other.nodes[id].width);
        for (std::size_t i = 0; i < ours.settings.size(); i++)
            same_setting(ours.settings[i].first, ours.settings[i].second,
                         theirs.settings[i].second);
    }
    same("its number of operations", served.nodes.size(), other.nodes.size());
}

const Parameter& require_parameter(const Parameters& parameters, const std::string& name,
                                   const std::string& origin) {
    if (const Parameter* parameter = parameters.find(name)) return *parameter;
    fail("{} has {}, but the model being served has no tensor of that name.", origin,
         printable(name));
}

/// The tensors of a checkpoint whose config says which of them count.
Replacement by_config(JsonValue config, const Checkpoint& checkpoint, const Graph& served,
                      const Parameters& parameters, const std::string& origin) {
    const Graph graph = read_graph(config, checkpoint);
    require_same_graph(served, graph, origin);
    Replacement tensors;
    for (const auto& [name, shape] : graph.tensor_shapes()) {
        const Parameter& parameter = require_parameter(parameters, name, origin);
        tensors.emplace(parameter.name, fit_to_parameter(checkpoint, name, parameter, origin));
    }
    return tensors;
}

/// Older releases of `transformers` saved these beside the weights, and nothing reads them.
bool is_saved_buffer(std::string_view name) {
    return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
           name.ends_with(".rotary_emb.inv_freq");
}

Replacement by_names(const NamedTensors& file, const Parameters& parameters,
                     const std::string& origin) {
    Replacement tensors;
    for (const std::string& name : file.names) {
        if (is_saved_buffer(name)) continue;
        const Parameter& parameter = require_parameter(parameters, name, origin);
        const StoredParameter stored = fit_to_parameter(file.checkpoint, name, parameter, origin);
        const auto [first, added] = tensors.emplace(parameter.name, stored);
        if (!added && !are_copies(file.checkpoint, first->second.name, name)) {
            fail("{}: {} and {} differ, but they are one tensor in the model being served.", origin,
                 first->second.name, name);
        }
    }
    return tensors;
}

}  // namespace

Replacement open_replacement(const std::filesystem::path& path, const Graph& graph,
                             const Parameters& parameters) {
    const std::string origin = path.string();
    if (is_gguf(path)) {
        const GgufModel model = open_gguf(path);
        const JsonFile config = parse_model_file(origin, model.files, "config.json");
        return by_config(config.root(), model.checkpoint, graph, parameters, origin);
    }
    const NamedTensors file = open_safetensors(path);
    const bool is_folder = is_directory(path);
    const std::filesystem::path config = (is_folder ? path : path.parent_path()) / "config.json";
    const bool whole = std::ranges::count_if(file.names, [&](const std::string& name) {
                           return parameters.find(name) != nullptr;
                       }) >= std::ssize(parameters.all());
    if ((is_folder || whole) && exists(config)) {
        return by_config(JsonFile(config).root(), file.checkpoint, graph, parameters, origin);
    }
    Replacement tensors = by_names(file, parameters, origin);
    for (const auto& [key, parameter] : parameters.all()) {
        if (is_folder && !tensors.contains(parameter.name)) {
            fail("{} lacks {}. To replace only some tensors, give their file and not its folder.",
                 origin, parameter.name);
        }
    }
    return tensors;
}

}  // namespace coild::model
