#include "pipe/pack/manifest.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "model/architectures/rotary.h"
#include "model/io/error.h"

namespace coild::pipe {
namespace {

/// Within these, no size or offset of a tensor can overflow.
constexpr std::int64_t max_tensor_length = 1 << 24, max_tensor_step = 1 << 10,
                       max_experts = 1 << 10;

/// A type that only a later coild knows is some quantised one.
const model::Format* read_type(model::JsonValue name) {
    const model::Format* format = model::find_format(name.text());
    return format != nullptr ? format : &model::format_named("other");
}

/// `value` is `prefix` and a format's name.
const model::Format* read_panels_format(model::JsonValue value, std::string_view prefix = "") {
    const std::string& text = value.text();
    const model::Format* format =
        text.starts_with(prefix) ? model::find_format(text.substr(prefix.size())) : nullptr;
    if (format == nullptr || !format->panels)
        value.refuse("that takes a later coild than this one");
    return format;
}

PackedTensor read_packed_tensor(model::JsonValue entry, const Container& container) {
    PackedTensor tensor{
        .info = {read_type(entry["type"]), {}, entry["transposed"].flag(false)},
        .section = entry["section"].text(),
        .first = static_cast<std::uint64_t>(entry["first"].integer(0, max_tensor_length)),
        .step = static_cast<std::uint64_t>(entry["step"].integer(1, max_tensor_step)),
        .inputs_first = entry["inputs_first"].flag(false),
        .balanced = entry["balanced"].flag(false),
        .exact = entry["exact"].flag(true),
        .halves = entry["halves"].flag(false)};
    const bool stack = entry["layout"].text().starts_with("experts-");
    if (entry["layout"].text() != plain_tag)
        tensor.panels = read_panels_format(entry["layout"], stack ? "experts-" : "panels-");
    std::vector<std::uint64_t>& shape = tensor.info.shape;
    for (const model::JsonValue& length : entry["shape"].items())
        shape.push_back(
            length.integer(1, stack && shape.empty() ? max_experts : max_tensor_length));
    if (stack) {
        if (shape.size() != 3 || tensor.inputs_first)
            entry["shape"].refuse("a stack is [experts, outputs, inputs]");
    } else if (shape.size() != 2 && (tensor.panels != nullptr || shape.size() != 1)) {
        entry["shape"].refuse("a matrix has two lengths, and a plain tensor one or two");
    }
    if (tensor.halves &&
        (tensor.panels == nullptr || tensor.inputs_first || shape[shape.size() - 2] % 2 != 0))
        entry["shape"].refuse("halves are equal parts of the outputs of [outputs, inputs]");
    if (tensor.panels != nullptr && !tensor.panels->panels.fits(tensor.inputs()))
        entry["shape"].refuse("the inputs are not whole blocks of the layout");
    const model::Coding* type = tensor.info.format->coding();
    const model::Coding* layout = tensor.panels != nullptr ? tensor.panels->coding() : nullptr;
    if (tensor.exact && type != nullptr && (layout == nullptr || !layout->holds(*type)))
        entry["type"].refuse("its layout cannot hold the blocks of that type");
    if (tensor.end_bytes() > container.section(tensor.section).bytes)
        entry["section"].refuse("the tensor does not fit into it");
    return tensor;
}

/// The format that `coil` and `head` give to a matrix.
const model::Format* default_format(const Manifest& manifest, const model::Graph& graph,
                                    const std::string& matrix) {
    return graph.is_in_a_layer(matrix) ? manifest.coil : manifest.output_head;
}

}  // namespace

bool Manifest::is_balanced() const {
    return std::ranges::any_of(tensors, [](const auto& named) { return named.second.balanced; });
}

model::WeightFormats Manifest::formats(const model::Graph& graph) const {
    model::WeightFormats formats{other_formats, coil, is_balanced()};
    for (const model::op::Linear& matrix : graph.matrices())
        formats.of_tensor.try_emplace(matrix.weights, default_format(*this, graph, matrix.weights));
    return formats;
}

Manifest make_manifest(const model::Model& model, const EngineOptions& options,
                       const Layout& layout, const Plan& plan) {
    const model::Checkpoint& checkpoint = model.checkpoint;
    Manifest manifest{.coil = layout.weights.usual,
                      .output_head = layout.weights.of_tensor.at(model.graph.output().weights),
                      .kv_type = options.kv_type,
                      .kernels = options.kernels,
                      .context = options.context};
    for (const auto& [name, format] : layout.weights.of_tensor) {
        if (format != default_format(manifest, model.graph, name))
            manifest.other_formats[name] = format;
    }
    const auto add = [&](const std::string& name, PackedTensor tensor) {
        tensor.info = checkpoint.info(name);
        if (tensor.panels == nullptr)
            tensor.info.format = &model::format_named("f32");
        else if (!tensor.panels->is_quantized())
            tensor.info.format = tensor.panels;
        manifest.tensors.try_emplace(name, std::move(tensor));
    };
    const auto section_of = [&](BufferId buffer) {
        return section_name::weights + plan.buffers[buffer].name;
    };

    for (const auto& [buffer, matrix, format, balance] : plan.matrices) {
        const bool balanced = balance != Balance::none;
        const bool halves = matrix.interleaved && matrix.parts.size() == 1;
        const bool exact = !balanced && (!format->is_quantized() ||
                                         model::keeps_quants(checkpoint, matrix, *format));
        for (const model::Matrix::Strand& strand : matrix.strands()) {
            add(strand.part->weights, {.section = section_of(buffer),
                                       .panels = format,
                                       .first = strand.first_column,
                                       .step = halves ? 1 : strand.step,
                                       .inputs_first = strand.part->inputs_first,
                                       .balanced = balanced,
                                       .exact = exact,
                                       .halves = halves});
        }
    }
    for (const VectorSource& source : plan.vectors) {
        // A tensor that a buffer has in pieces, or balanced, gets a section of its own below.
        const auto is_piece = [](const VectorPart& part) { return part.skipped != 0; };
        if (source.balance != Balance::none || std::ranges::any_of(source.parts, is_piece))
            continue;
        for (const VectorPart& part : source.parts)
            add(part.tensor, {{}, section_of(source.buffer), {}, part.first, part.step});
    }
    for (const auto& [name, shape] : model.graph.tensor_shapes())
        add(name, {.section = section_name::values + name});
    if (const std::string name = model::rotary_divisors; checkpoint.contains(name))
        add(name, {.section = section_name::values + name});
    return manifest;
}

std::string manifest_json(const Manifest& manifest) {
    nlohmann::json root{{"coil", manifest.coil->name}, {"head", manifest.output_head->name}};
    if (!manifest.kv_type.empty()) root["defaults"]["kv_type"] = manifest.kv_type;
    if (!manifest.kernels.empty()) root["defaults"]["kernels"] = manifest.kernels;
    if (manifest.context != 0) root["defaults"]["context"] = manifest.context;
    for (const auto& [name, tensor] : manifest.tensors) {
        nlohmann::json& entry = root["tensors"][name];
        entry["type"] = tensor.info.format->name;
        entry["shape"] = tensor.info.shape;
        entry["section"] = tensor.section;
        entry["layout"] = tensor.layout_tag();
        entry["first"] = tensor.first;
        entry["step"] = tensor.step;
        if (tensor.info.transposed) entry["transposed"] = true;
        if (tensor.inputs_first) entry["inputs_first"] = true;
        if (tensor.balanced) entry["balanced"] = true;
        if (!tensor.exact) entry["exact"] = false;
        if (tensor.halves) entry["halves"] = true;
    }
    for (const auto& [name, format] : manifest.other_formats)
        root["tensors"][name]["format"] = format->name;
    return root.dump();
}

Manifest read_manifest(const Container& container) {
    const model::JsonFile file = parse_section(container, section_name::manifest);
    Manifest manifest{read_panels_format(file["coil"]), read_panels_format(file["head"])};
    const model::JsonValue defaults = file["defaults"];
    if (defaults["kv_type"]) manifest.kv_type = defaults["kv_type"].text();
    if (defaults["kernels"]) manifest.kernels = defaults["kernels"].text();
    if (defaults["context"])
        manifest.context = static_cast<std::uint32_t>(defaults["context"].integer(1, UINT32_MAX));
    for (const auto& [name, entry] : file["tensors"].members()) {
        manifest.tensors.emplace(name, read_packed_tensor(entry, container));
        if (entry["format"])
            manifest.other_formats.emplace(name, read_panels_format(entry["format"]));
    }
    return manifest;
}

model::JsonFile parse_section(const Container& container, std::string_view name) {
    return {container.read(name),
            fmt::format("Section {} of {}", name, container.file().path().string())};
}

}  // namespace coild::pipe
