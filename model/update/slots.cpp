#include "model/update/slots.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "model/architectures/architecture.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

std::string slot_key(std::string_view name) {
    for (const std::string_view prefix : {"transformer.", "model."}) {
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    return std::string(name);
}

}  // namespace

Slots::Slots(const Network& network, const Checkpoint& checkpoint) {
    for (const auto& [name, shape] : tensor_shapes(network)) {
        slots_[slot_key(name)] = {name, shape, checkpoint.info(name).transposed};
    }
    const auto product = [&](const Linear& linear) {
        Slot& slot = slots_.at(slot_key(linear.weights));
        slot.is_product = true;
        slot.inputs_first = linear.inputs_first;
    };
    for (const Layer& layer : network.layers) {
        for (const Linear& part : layer.qkv) product(part);
        product(layer.attention_out);
        if (layer.gate) product(*layer.gate);
        product(layer.up);
        product(layer.down);
    }
    if (network.output) {
        product(*network.output);
    } else {
        tied_key_ = slot_key(network.token_embedding.weights);
    }
}

const Slot* Slots::find(std::string_view name) const {
    const std::string key = slot_key(name);
    const bool per_token =
        key == "lm_head.weight" || key == "wte.weight" || key == "embed_tokens.weight";
    const auto found = slots_.find(per_token && !tied_key_.empty() ? tied_key_ : key);
    return found == slots_.end() ? nullptr : &found->second;
}

void require_shape(const std::string& origin, const std::string& name,
                   const std::vector<std::uint64_t>& shape,
                   const std::vector<std::uint64_t>& expected) {
    if (shape == expected) return;
    fail("{}: {} has the shape [{}], but the model being served needs [{}].", origin,
         printable(name), printable(fmt::format("{}", fmt::join(shape, ", "))),
         fmt::join(expected, ", "));
}

}  // namespace coild::model
