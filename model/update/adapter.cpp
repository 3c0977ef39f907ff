#include "model/update/adapter.h"

#include <algorithm>

#include "model/gguf/gguf_model.h"
#include "model/io/error.h"
#include "model/update/adapter_files.h"

namespace coild::model {
namespace {

std::vector<float> read_factor(const std::string& origin, const StoredPair::Matrix& matrix,
                               std::uint64_t rows, std::uint64_t columns) {
    const auto& [file, name] = matrix;
    if (!file.contains(name))
        fail("{} lacks {}, the other half of a pair.", origin, printable(name));
    require_shape(origin, name, file.info(name).shape, {rows, columns});
    std::vector<float> values(rows * columns);
    file.read(name, 0, values);
    return values;
}

/// llama.cpp's converter reorders the heads of such layers, in a model and in an adapter alike.
void require_same_order_of_heads(const std::string& origin, const Adapter& adapter, bool converted,
                                 const Graph& graph) {
    const auto differs = [&](const op::DeltaRule& rule) {
        return rule.converted != converted && rule.key_heads != rule.value_heads;
    };
    if (std::ranges::none_of(graph.all<op::DeltaRule>(), differs)) return;
    for (const auto& [name, pair] : adapter) {
        if (name.find(".linear_attn.") == std::string::npos) continue;
        fail("{} adapts {}, whose heads GGUF has in another order. Use {} of the adapter.", origin,
             name, converted ? "PEFT's folder" : "a GGUF file");
    }
}

}  // namespace

void add_lora_pair(const StoredPair& stored, const Parameters& parameters, Adapter& adapter) {
    const Parameter* parameter = parameters.find(stored.module + ".weight");
    if (parameter == nullptr || !(parameter->is_product || stored.module.ends_with("lm_head"))) {
        fail(
            "{} adapts {}, but the model being served has no linear layer with weights of its own "
            "by that name.",
            stored.origin, printable(stored.module));
    }
    const std::uint64_t inputs = parameter->shape[parameter->inputs_first ? 0 : 1];
    const std::uint64_t outputs = parameter->shape[parameter->inputs_first ? 1 : 0];
    LoraPair pair{stored.rank, stored.scale};
    pair.b = read_factor(stored.origin, stored.b, outputs, stored.rank);
    pair.a = read_factor(stored.origin, stored.a, stored.rank, inputs);
    if (!adapter.try_emplace(parameter->name, std::move(pair)).second)
        fail("{} adapts {} twice, under different names.", stored.origin, parameter->name);
}

Adapter read_adapter(const std::filesystem::path& path, const Graph& graph,
                     const Parameters& parameters) {
    if (!exists(path)) fail("{} does not exist.", printable(path.string()));
    const bool converted = is_gguf(path);
    const auto folder = path.filename() == adapter_weights_file ? path.parent_path() : path;
    if (!converted && !is_directory(folder))
        fail("{} is neither a GGUF file nor a folder with {}.", path.string(), adapter_config_file);
    Adapter adapter = converted ? read_gguf_adapter(path, graph, parameters)
                                : read_peft_adapter(folder, parameters);
    if (adapter.empty()) fail("The adapter in {} has no tensors.", folder.string());
    require_same_order_of_heads(path, adapter, converted, graph);
    return adapter;
}

}  // namespace coild::model
