#include "model/update/replacement.h"

#include <algorithm>

#include "model/architectures/architecture.h"
#include "model/checkpoint/model_files.h"
#include "model/gguf/gguf_model.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

using Replacement = std::map<std::string, Stored>;

Stored fit_to_slot(const Checkpoint& checkpoint, const std::string& name, const Slot& slot,
                   const std::string& origin) {
    const TensorInfo info = checkpoint.info(name);
    const bool turned = info.transposed != slot.transposed;
    std::vector<std::uint64_t> expected = slot.shape;
    if (turned) std::ranges::reverse(expected);
    require_shape(origin, name, info.shape, expected);
    return {checkpoint, name, turned};
}

void require_same_network(const Network& served, const Network& other, const std::string& origin) {
    const auto same = [&](std::string_view what, auto ours, auto theirs) {
        if (ours == theirs) return;
        fail(
            "{} is another network than the one being served: its {} is {}, not {}. Restart coild "
            "to serve it.",
            origin, what, theirs, ours);
    };
    const Shape &a = served.shape, &b = other.shape;
    same("number of layers", a.layers, b.layers);
    same("width", a.width, b.width);
    same("number of heads", a.heads, b.heads);
    same("number of key and value heads", a.kv_heads, b.kv_heads);
    same("head width", a.head_width, b.head_width);
    same("feed-forward width", a.inner, b.inner);
    same("context", a.context, b.context);
    same("vocabulary", a.vocabulary, b.vocabulary);
    same("norm epsilon", a.norm_epsilon, b.norm_epsilon);
    same("head", served.output ? std::string_view("separate") : "tied",
         other.output ? std::string_view("separate") : "tied");
    same("number of tensors", tensor_shapes(served).size(), tensor_shapes(other).size());
    same("number of rotary frequencies", served.rotary_frequencies.size(),
         other.rotary_frequencies.size());
    for (std::size_t i = 0; i < served.rotary_frequencies.size(); ++i) {
        same(fmt::format("rotary frequency {}", i), served.rotary_frequencies[i],
             other.rotary_frequencies[i]);
    }
    for (std::size_t i = 0; i < served.layers.size(); ++i) {
        same("attention scale", served.layers[i].attention_scale, other.layers[i].attention_scale);
    }
}

const Slot& require_slot(const Slots& slots, const std::string& name, const std::string& origin) {
    if (const Slot* slot = slots.find(name)) return *slot;
    fail("{} has {}, but the model being served has no tensor of that name.", origin,
         printable(name));
}

/// The tensors of a checkpoint whose config says which of them count.
Replacement by_config(JsonValue config, const Checkpoint& checkpoint, const Network& served,
                      const Slots& slots, const std::string& origin) {
    const Network network = find_architecture(config).read_network(config, checkpoint);
    require_same_network(served, network, origin);
    Replacement tensors;
    for (const auto& [name, shape] : tensor_shapes(network)) {
        const Slot& slot = require_slot(slots, name, origin);
        tensors.emplace(slot.name, fit_to_slot(checkpoint, name, slot, origin));
    }
    return tensors;
}

/// Older releases of `transformers` saved these beside the weights, and nothing reads them.
bool is_saved_buffer(std::string_view name) {
    return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
           name.ends_with(".rotary_emb.inv_freq");
}

Replacement by_names(const NamedTensors& file, const Slots& slots, const std::string& origin) {
    Replacement tensors;
    for (const std::string& name : file.names) {
        if (is_saved_buffer(name)) continue;
        const Slot& slot = require_slot(slots, name, origin);
        const Stored stored = fit_to_slot(file.checkpoint, name, slot, origin);
        const auto [first, added] = tensors.emplace(slot.name, stored);
        if (!added && !are_copies(file.checkpoint, first->second.name, name)) {
            fail("{}: {} and {} differ, but they are one tensor in the model being served.", origin,
                 first->second.name, name);
        }
    }
    return tensors;
}

}  // namespace

Replacement open_replacement(const std::filesystem::path& path, const Network& network,
                             const Slots& slots) {
    const std::string origin = path.string();
    if (is_gguf(path)) {
        const GgufModel model = open_gguf(path);
        const JsonFile config = parse_model_file(origin, model.files, "config.json");
        return by_config(config.root(), model.checkpoint, network, slots, origin);
    }
    const NamedTensors file = open_safetensors(path);
    const bool is_folder = is_directory(path);
    const std::filesystem::path config = (is_folder ? path : path.parent_path()) / "config.json";
    const bool whole = std::ranges::count_if(file.names, [&](const std::string& name) {
                           return slots.find(name) != nullptr;
                       }) >= std::ssize(slots.all());
    if ((is_folder || whole) && exists(config)) {
        return by_config(JsonFile(config).root(), file.checkpoint, network, slots, origin);
    }
    Replacement tensors = by_names(file, slots, origin);
    for (const auto& [key, slot] : slots.all()) {
        if (is_folder && !tensors.contains(slot.name)) {
            fail("{} lacks {}. To replace only some tensors, give their file and not its folder.",
                 origin, slot.name);
        }
    }
    return tensors;
}

}  // namespace coild::model
