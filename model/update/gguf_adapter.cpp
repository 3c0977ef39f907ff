#include "model/gguf/gguf_tensors.h"
#include "model/gguf/translate.h"
#include "model/io/error.h"
#include "model/update/adapter_files.h"

namespace coild::model {

Adapter read_gguf_adapter(const std::filesystem::path& path, const Graph& graph,
                          const Parameters& parameters) {
    const GgufHeader header = read_gguf_header(path);
    const GgufMetadata& metadata = header.metadata;
    if (!metadata.has("adapter.type") || metadata.text("adapter.type") != "lora")
        metadata.refuse("adapter.type", "a LoRA adapter has \"lora\" there");
    if (const char* key = "adapter.alora.invocation_tokens"; metadata.has(key))
        metadata.refuse(key, "coild does not implement activated adapters");

    // Each half is read as if it were the model, so that it gets the model's names.
    GgufHeader a_header{{metadata.origin}}, b_header = a_header;
    for (const auto& [name, tensor] : header.tensors) {
        const bool is_a = name.ends_with(".weight.lora_a");
        if ((!is_a && !name.ends_with(".weight.lora_b")) || name.starts_with("token_embd.") ||
            tensor.shape.size() != 2) {
            fail("{} has {}; coild takes only the lora_a and lora_b weights of linear layers.",
                 metadata.origin, printable(name));
        }
        (is_a ? a_header : b_header).tensors[name.substr(0, name.rfind('.'))] = tensor;
    }
    GgufForm form = find_gguf_architecture(metadata).gguf;
    const std::uint32_t head_width = graph.all<op::Attend>().at(0).head_width;
    const auto b = std::make_shared<GgufTensors>(b_header, form, head_width);
    form.interleaves_rotary_rows = false;  // The rows of A are ranks, and not heads.
    const auto a = std::make_shared<GgufTensors>(a_header, form, head_width);

    const char* alpha_key = "adapter.lora.alpha";
    const double alpha = metadata.has(alpha_key) ? metadata.number(alpha_key) : 0;
    std::map<std::string, std::string> names = a->stored_names();
    names.merge(b->stored_names());
    Adapter adapter;
    for (const auto& [name, stored_name] : names) {
        if (!a->contains(name) || !b->contains(name))
            fail("{} has only half of the pair for {}.", metadata.origin, printable(stored_name));
        const std::uint64_t rank = a->info(name).shape[0];
        if (rank > max_adapter_rank)
            fail("{} has a rank of {}; the limit is {}.", metadata.origin, rank, max_adapter_rank);
        const double scale = alpha == 0 ? 1 : alpha / static_cast<double>(rank);
        add_lora_pair({metadata.origin,
                       name.substr(0, name.rfind('.')),
                       rank,
                       static_cast<float>(scale),
                       {Checkpoint(a), name},
                       {Checkpoint(b), name}},
                      parameters, adapter);
    }
    return adapter;
}

}  // namespace coild::model
