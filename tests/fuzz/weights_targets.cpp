// The targets that open a model's weights.
#include <algorithm>
#include <numeric>

#include "model/architectures/architecture.h"
#include "model/loader/model.h"
#include "model/update/adapter.h"
#include "model/update/tensor_set.h"
#include "model/weights/panels.h"
#include "model/weights/weight_formats.h"
#include "tests/fixtures/safetensors_writer.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/targets.h"

namespace coild::tests {
namespace {

/// Reads both ends of each tensor, and lays one matrix out for a device.
void read_weights(const model::Graph& graph, const model::Checkpoint& checkpoint) {
    for (const auto& [name, shape] : graph.tensor_shapes()) {
        const std::uint64_t count =
            std::reduce(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies());
        std::vector<float> values(std::min<std::uint64_t>(count, 300));
        checkpoint.read(name, 0, values);
        checkpoint.read(name, count - values.size(), values);
    }
    const model::Format& format = *model::choose_formats(graph, checkpoint).usual;
    const model::Matrix matrix{{graph.matrices().back()}};
    std::vector<std::byte> panels(matrix.bytes(format));
    model::pack_matrix(checkpoint, matrix, format, {}, panels);
}

/// Nothing but a plain name in the folder, or in one of two subfolders, is written.
bool is_model_file(std::string_view name) {
    if (name.starts_with("update/") || name.starts_with("1_Pooling/"))
        name.remove_prefix(name.find('/') + 1);
    return name.size() < 64 && (name.ends_with(".json") || name.ends_with(".safetensors")) &&
           name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == std::string::npos;
}

/// An input of odd size gets no filler, so that files are also cut short.
std::filesystem::path write_gguf_input(std::string_view input) {
    static const TemporaryFolder folder;
    std::filesystem::path path = folder.path() / "model.gguf";
    write_file(path, std::string(input) + std::string(input.size() % 2 == 0 ? 1 << 16 : 0, '<'));
    return path;
}

}  // namespace

/// The files of a model's folder, and perhaps those of an update. A safetensors file that starts
/// with its header is given the header's length.
void fuzz_safetensors(std::string_view input) {
    const TemporaryFolder folder;
    for (const auto& [name, part] : parts_of(input)) {
        if (!is_model_file(name)) continue;
        const bool is_header = name.ends_with(".safetensors") && part.text.starts_with('{');
        write_file(folder.path() / name,
                   is_header ? safetensors_bytes(part.text, part.filler) : part.text + part.filler);
    }
    const model::Model opened = model::open_model(folder.path());
    // A folder is an adapter or a whole model, and a file may replace only some tensors.
    std::filesystem::path update = folder.path() / "update";
    if (exists(update / "some.safetensors")) update /= "some.safetensors";
    read_weights(opened.graph, exists(update) ? model::TensorSet(opened).with(update).tensors()
                                              : opened.checkpoint);
}

/// The start of a GGUF file, whose tensors may lie in the filler that is put after it.
void fuzz_gguf(std::string_view input) {
    const model::Model opened = model::open_model(write_gguf_input(input));
    opened.tokenizer.decode(opened.tokenizer.encode_prompt("<s> a aa\n12 é"));
    read_weights(opened.graph, opened.checkpoint);
}

/// The same for a LoRA adapter of a tiny Llama. PEFT's folders are among the safetensors inputs.
void fuzz_adapter(std::string_view input) {
    static const model::Model llama = [] {
        const TemporaryFolder folder;
        write_tiny_model(folder.path(), {.architecture = "llama"});
        return model::open_model(folder.path());
    }();
    static const model::Parameters parameters(llama.graph, llama.checkpoint);
    for (const auto& [name, pair] :
         model::read_adapter(write_gguf_input(input), llama.graph, parameters)) {
        const model::Parameter* matrix = parameters.find(name);
        expect(matrix != nullptr && matrix->shape.size() == 2, "a pair adapts one of the matrices");
        expect(pair.rank > 0 && pair.rank <= model::max_adapter_rank, "a rank is in its range");
        expect(pair.a.size() == pair.rank * matrix->shape[1] &&
                   pair.b.size() == matrix->shape[0] * pair.rank,
               "a pair has the shape of its matrix");
    }
}

}  // namespace coild::tests
