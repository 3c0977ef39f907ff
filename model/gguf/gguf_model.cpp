#include "model/gguf/gguf_model.h"

#include <algorithm>

#include "model/architectures/rotary.h"
#include "model/gguf/gguf_tensors.h"
#include "model/gguf/translate.h"
#include "model/io/error.h"

namespace coild::model {

bool is_gguf(const std::filesystem::path& path) {
    std::string start(gguf_magic.size(), '\0');
    try {
        File(path).read(0, std::as_writable_bytes(std::span(start)));
    } catch (const std::runtime_error&) {
        return false;
    }
    return start == gguf_magic;
}

GgufModel open_gguf(const std::filesystem::path& path) {
    GgufHeader header = read_gguf_header(path);
    ModelFiles files;
    add_gguf_config(header, files);
    for (const GgufName& list : longrope_tensors) header.tensors.erase(std::string(list.gguf));
    add_gguf_tokenizer(header.metadata, files);

    const JsonFile config = parse_model_file(path, files, "config.json");
    const Architecture& architecture = find_gguf_architecture(header.metadata);
    const Graph outline = read_graph(config.root(), Checkpoint::empty());
    if (header.metadata.has(
            fmt::format("{}.{}", architecture.gguf.architecture, draft_layers_key))) {
        std::erase_if(header.tensors, [&](const auto& named) {
            return named.first.starts_with("blk.") &&
                   std::strtoul(&named.first[4], nullptr, 10) >= outline.layers();
        });
    }
    const auto tensors = std::make_shared<GgufTensors>(header, architecture.gguf,
                                                       outline.all<op::Attend>().at(0).head_width);
    const Checkpoint checkpoint(tensors);
    // In GGUF, a tensor's presence turns its feature on, so an unused tensor is an error.
    const auto used = read_graph(config.root(), checkpoint).tensor_shapes();
    const bool shares = std::ranges::any_of(outline.all<op::Attend>(), &op::Attend::shares_cache);
    for (const auto& [name, stored_name] : tensors->stored_names()) {
        // The exception is that a layer which shares another's KV cache may keep unused K and V
        // weights.
        if (shares && (stored_name.find(".attn_k") != std::string::npos ||
                       stored_name.find(".attn_v") != std::string::npos))
            continue;
        if (used.contains(name) || name == rotary_divisors) continue;
        fail("{} has the tensor {}, which coild does not implement for {}.", path.string(),
             printable(stored_name), architecture.model_type);
    }
    return {std::move(files), checkpoint};
}

}  // namespace coild::model
