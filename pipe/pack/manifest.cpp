#include "pipe/pack/manifest.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "model/architectures/architecture.h"
#include "model/io/error.h"

namespace coild::pipe {
namespace {

using model::Element;

constexpr std::array<std::pair<std::string_view, Element>, 6> element_names{
    {{"f32", Element::f32},
     {"f16", Element::f16},
     {"bf16", Element::bf16},
     {"q8", Element::q8},
     {"q4", Element::q4},
     {"other", Element::widened}}};

/// Within these, no size or offset of a tensor can overflow.
constexpr std::int64_t max_tensor_length = 1 << 24, max_tensor_step = 1 << 10;

/// A name that only a later coild knows is of some quantised type.
Element element_named(std::string_view name) {
    for (const auto& [known, element] : element_names)
        if (known == name) return element;
    return Element::widened;
}

std::string_view element_name(Element element) {
    for (const auto& [name, known] : element_names)
        if (known == element) return name;
    return element_names.back().first;
}

model::MatrixFormat read_panels_format(model::JsonValue value, const std::string& tag) {
    if (const auto format = panels_format(tag)) return *format;
    value.refuse("that takes a later coild than this one");
}

PackedTensor read_packed_tensor(model::JsonValue entry, const Container& container) {
    PackedTensor tensor{
        .info = {element_named(entry["type"].text()), {}, entry["transposed"].flag(false)},
        .section = entry["section"].text(),
        .first = static_cast<std::uint64_t>(entry["first"].integer(0, max_tensor_length)),
        .step = static_cast<std::uint64_t>(entry["step"].integer(1, max_tensor_step)),
        .inputs_first = entry["inputs_first"].flag(false),
        .balanced = entry["balanced"].flag(false),
        .exact = entry["exact"].flag(true)};
    if (entry["layout"].text() != plain_tag)
        tensor.panels = read_panels_format(entry["layout"], entry["layout"].text());
    for (const model::JsonValue& length : entry["shape"].items())
        tensor.info.shape.push_back(length.integer(1, max_tensor_length));
    if (tensor.info.shape.size() != 2 && (tensor.panels || tensor.info.shape.size() != 1))
        entry["shape"].refuse("a matrix has two lengths, and a plain tensor one or two");
    if (tensor.end_bytes() > container.section(tensor.section).bytes)
        entry["section"].refuse("the tensor does not fit into it");
    return tensor;
}

}  // namespace

bool Manifest::balanced_head() const {
    return std::ranges::any_of(tensors, [](const auto& named) { return named.second.balanced; });
}

Manifest make_manifest(const model::Model& model, const EngineOptions& options,
                       const Layout& layout, const Plan& plan) {
    const model::Checkpoint& checkpoint = model.checkpoint;
    Manifest manifest{layout.weights, options.kv_type, options.kernels, options.context};
    const auto add = [&](const std::string& name, PackedTensor tensor) {
        tensor.info = checkpoint.info(name);
        if (!tensor.panels || !tensor.panels->quantized)
            tensor.info.element = tensor.panels ? element_named(tensor.panels->name) : Element::f32;
        manifest.tensors.try_emplace(name, std::move(tensor));
    };
    const auto section_of = [&](BufferId buffer) {
        return section_name::weights + plan.buffers[buffer].name;
    };

    for (const auto& [buffer, matrix, format, balance] : plan.matrices) {
        const bool balanced = balance != Balance::none;
        const bool exact =
            !balanced && (!format.quantized || model::keeps_scales(checkpoint, matrix, format));
        for (std::size_t i = 0; i < matrix.parts.size(); i++) {
            const std::size_t first = matrix.column_of(i, 0), step = matrix.column_of(i, 1) - first;
            add(matrix.parts[i].weights, {{},
                                          section_of(buffer),
                                          format,
                                          first,
                                          step,
                                          matrix.parts[i].inputs_first,
                                          balanced,
                                          exact});
        }
    }
    for (const VectorSource& source : plan.vectors) {
        if (source.balance != Balance::none) continue;
        for (const VectorPart& part : source.parts)
            add(part.tensor, {{}, section_of(source.buffer), {}, part.first, part.step});
    }
    for (const auto& [name, shape] : model::tensor_shapes(model.network))
        add(name, {.section = section_name::values + name});
    if (const std::string name = model::rotary_divisors; checkpoint.contains(name))
        add(name, {.section = section_name::values + name});
    return manifest;
}

std::string manifest_json(const Manifest& manifest) {
    nlohmann::json root{{"coil", manifest.weights.coil.name}, {"head", manifest.weights.head.name}};
    if (!manifest.kv_type.empty()) root["defaults"]["kv_type"] = manifest.kv_type;
    if (!manifest.kernels.empty()) root["defaults"]["kernels"] = manifest.kernels;
    if (manifest.context != 0) root["defaults"]["context"] = manifest.context;
    for (const auto& [name, tensor] : manifest.tensors) {
        nlohmann::json& entry = root["tensors"][name];
        entry["type"] = element_name(tensor.info.element);
        entry["shape"] = tensor.info.shape;
        entry["section"] = tensor.section;
        entry["layout"] = tensor.panels ? panels_tag(*tensor.panels) : std::string(plain_tag);
        entry["first"] = tensor.first;
        entry["step"] = tensor.step;
        if (tensor.info.transposed) entry["transposed"] = true;
        if (tensor.inputs_first) entry["inputs_first"] = true;
        if (tensor.balanced) entry["balanced"] = true;
        if (!tensor.exact) entry["exact"] = false;
    }
    return root.dump();
}

Manifest read_manifest(const Container& container) {
    const model::JsonFile file = parse_section(container, section_name::manifest);
    const auto format = [&](const char* key) {
        return read_panels_format(file[key], panels_tag({file[key].text()}));
    };
    Manifest manifest{.weights = {format("coil"), format("head")}};
    const model::JsonValue defaults = file["defaults"];
    if (defaults["kv_type"]) manifest.kv_type = defaults["kv_type"].text();
    if (defaults["kernels"]) manifest.kernels = defaults["kernels"].text();
    if (defaults["context"])
        manifest.context = static_cast<std::uint32_t>(defaults["context"].integer(1, UINT32_MAX));
    for (const auto& [name, entry] : file["tensors"].members())
        manifest.tensors.emplace(name, read_packed_tensor(entry, container));
    return manifest;
}

model::JsonFile parse_section(const Container& container, std::string_view name) {
    return {container.read(name),
            fmt::format("Section {} of {}", name, container.file().path().string())};
}

}  // namespace coild::pipe
