#include "model/update/adapter.h"

#include <algorithm>

#include "model/gguf/gguf_model.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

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
