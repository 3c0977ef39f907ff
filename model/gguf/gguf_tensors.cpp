#include "model/gguf/gguf_tensors.h"

#include <algorithm>

#include "model/checkpoint/read_blocks.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

constexpr GgufName llama_tensors[]{
    {"token_embd", "model.embed_tokens"},
    {"blk.*.attn_norm", "model.layers.*.input_layernorm"},
    {"blk.*.attn_q", "model.layers.*.self_attn.q_proj"},
    {"blk.*.attn_k", "model.layers.*.self_attn.k_proj"},
    {"blk.*.attn_v", "model.layers.*.self_attn.v_proj"},
    {"blk.*.attn_q_norm", "model.layers.*.self_attn.q_norm"},
    {"blk.*.attn_k_norm", "model.layers.*.self_attn.k_norm"},
    {"blk.*.attn_output", "model.layers.*.self_attn.o_proj"},
    {"blk.*.ffn_norm", "model.layers.*.post_attention_layernorm"},
    {"blk.*.ffn_gate", "model.layers.*.mlp.gate_proj"},
    {"blk.*.ffn_up", "model.layers.*.mlp.up_proj"},
    {"blk.*.ffn_down", "model.layers.*.mlp.down_proj"},
    {"output_norm", "model.norm"},
    {"output", "lm_head"},
};

struct Renamed {
    std::size_t rank;  ///< The place of its line in the tables.
    std::string ours, stored;
};

/// What `transformers` calls a tensor. One that no table has keeps its name.
Renamed rename_tensor(const std::string& name, std::span<const GgufName> table) {
    const std::size_t suffix =
        name.ends_with(".weight") || name.ends_with(".bias") ? name.rfind('.') : name.size();
    std::string module = name.substr(0, suffix), layer;
    if (const std::size_t end = module.find('.', 4);
        module.starts_with("blk.") && end != std::string::npos) {
        layer = module.substr(4, end - 4);
        module.replace(4, layer.size(), "*");
    }
    std::string ending = name.substr(suffix);
    auto found = std::ranges::find(table, module + ending, &GgufName::gguf);
    if (found != table.end())
        ending.clear();
    else
        found = std::ranges::find(table, module, &GgufName::gguf);
    if (found == table.end()) return {table.size(), name, name};
    std::string ours(found->ours);
    if (const std::size_t star = ours.find('*'); star != std::string::npos)
        ours.replace(star, 1, layer);
    return {static_cast<std::size_t>(found - table.begin()), ours + ending, name};
}

}  // namespace

GgufTensors::GgufTensors(const GgufHeader& header, const GgufForm& form, std::uint32_t head_width)
    : origin_(header.metadata.origin) {
    std::vector<GgufName> table(form.tensors.begin(), form.tensors.end());
    table.insert(table.end(), std::begin(llama_tensors), std::end(llama_tensors));
    std::vector<Renamed> names;
    for (const auto& [name, tensor] : header.tensors) names.push_back(rename_tensor(name, table));
    std::ranges::stable_sort(names, {}, &Renamed::rank);

    for (const Renamed& name : names) {
        const GgufTensor& tensor = header.tensors.at(name.stored);
        const auto has = [&](const char* part) {
            return name.stored.find(part) != std::string::npos;
        };
        Entry entry{name.stored, {tensor.format, tensor.shape}, {tensor}};
        entry.info.transposed = form.transposes && has("blk.") && tensor.shape.size() == 2;
        if (name.stored.ends_with("norm.weight") && !has(".ssm_")) entry.offset = form.gain_offset;
        // A matrix of one row may have lost that dimension.
        if ((has(".ffn_gate_inp_shexp.") || has("token_types.") || has("cls.output.weight")) &&
            tensor.shape.size() == 1)
            entry.info.shape = {1, tensor.shape[0]};
        // A shape that is not whole heads is refused before anything is read.
        if (form.interleaves_rotary_rows && (has(".attn_q.") || has(".attn_k.")) &&
            tensor.shape[0] % head_width == 0) {
            entry.interleaved_head_width = head_width;
        }
        const auto [place, added] = entries_.try_emplace(name.ours, std::move(entry));
        if (!added) add_second_half(place->second, name.stored, tensor);
    }
}

void GgufTensors::add_second_half(Entry& entry, const std::string& name,
                                  const GgufTensor& tensor) const {
    const std::size_t lengths = name.ends_with(".bias") ? 2 : 3;
    if (entry.parts.size() != 1 || tensor.shape.size() != lengths ||
        tensor.shape != entry.info.shape || entry.interleaved_head_width != 0) {
        fail("{}: {} does not go with {}; they must be the equal halves of a stack of experts.",
             origin_, printable(name), printable(entry.stored_name));
    }
    entry.parts.push_back(tensor);
    entry.info.shape[1] *= 2;
    if (tensor.format != entry.info.format) entry.info.format = &format_named("other");
}

std::map<std::string, std::string> GgufTensors::stored_names() const {
    std::map<std::string, std::string> names;
    for (const auto& [name, entry] : entries_) names[name] = entry.stored_name;
    return names;
}

void GgufTensors::read(const std::string& name, std::uint64_t first, std::span<float> out) const {
    const Entry& entry = find(name);
    check_element_range(name, entry.parts.size() * entry.parts[0].elements, first, out.size());
    while (!out.empty()) {
        const Run run = stored_run(entry, 1, first, out.size());
        read_elements(*run.tensor.file, run.tensor.begin, *run.tensor.format->file, run.first,
                      out.first(run.count));
        if (entry.offset != 0)
            for (float& value : out.first(run.count)) value -= entry.offset;
        out = out.subspan(run.count);
        first += run.count;
    }
    for (const GgufTensor& part : entry.parts) part.file->require_unchanged();
}

QuantBlocks GgufTensors::read_quants(const std::string& name, std::uint64_t first,
                                     std::size_t count) const {
    const Entry& entry = find(name);
    if (entry.info.format->coding() == nullptr)
        return TensorSource::read_quants(name, first, count);
    const FileCodec& codec = *entry.info.format->file;
    check_element_range(name, entry.parts.size() * entry.parts[0].elements / codec.elements, first,
                        count);
    std::vector<std::uint8_t> bytes(count * codec.bytes);
    for (std::size_t done = 0; done < count;) {
        const Run run = stored_run(entry, codec.elements, first + done, count - done);
        const auto part = std::span(bytes).subspan(done * codec.bytes, run.count * codec.bytes);
        run.tensor.file->read(run.tensor.begin + run.first * codec.bytes,
                              std::as_writable_bytes(part));
        done += run.count;
    }
    for (const GgufTensor& part : entry.parts) part.file->require_unchanged();
    return [&codec, bytes = std::move(bytes)](std::size_t index, Quants& out) {
        codec.unpack(&bytes[index * codec.bytes], out);
    };
}

const GgufTensors::Entry& GgufTensors::find(const std::string& name) const {
    const auto found = entries_.find(name);
    if (found != entries_.end()) return found->second;
    fail("{} lacks the tensor that `transformers` calls {}.", origin_, name);
}

GgufTensors::Run GgufTensors::stored_run(const Entry& entry, std::uint64_t unit,
                                         std::uint64_t first, std::size_t wanted) {
    const GgufTensor& tensor = entry.parts[0];
    if (entry.parts.size() == 1 && entry.interleaved_head_width == 0)
        return {tensor, first, wanted};

    // A slice is a row, or one expert's part of a tensor.
    const std::uint64_t length = tensor.elements / tensor.shape[0] / unit;
    const std::uint64_t slice = first / length, within = first % length;
    const std::size_t count = std::min(wanted, length - within);
    if (entry.interleaved_head_width == 0)
        return {entry.parts[slice % 2], slice / 2 * length + within, count};

    // llama.cpp's RoPE pairs adjacent elements, and that of `transformers` pairs i with i + width /
    // 2.
    const std::uint64_t in_head = slice % entry.interleaved_head_width,
                        half = entry.interleaved_head_width / 2;
    const std::uint64_t row = slice - in_head + in_head % half * 2 + in_head / half;
    return {tensor, row * length + within, count};
}

}  // namespace coild::model
