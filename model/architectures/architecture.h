#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/graph.h"
#include "model/io/json_file.h"
#include "model/tokenizer/token.h"

namespace coild::model {

/// What GGUF calls something, and what `transformers` calls it.
struct GgufName {
    std::string_view gguf;
    std::string_view ours;
};

/// Whether a GGUF file has a tensor, by its name there.
using HasTensor = std::function<bool(const std::string&)>;

/// How llama.cpp's converter writes a family of models. The keys and tensors that Llama has are
/// known in every family, so only the others are listed.
struct GgufForm {
    /// The value of `general.architecture`. Empty if the converter writes it as another family.
    std::string_view architecture;
    /// Metadata keys that hold numbers, less the architecture's prefix. A file must have them.
    std::span<const GgufName> keys;
    /// Keys that a file may leave out, or turn off with 0. They may also hold lists.
    std::span<const GgufName> optional_keys;
    /// Adds the settings that llama.cpp hard-codes and a file therefore lacks.
    void (*complete_config)(nlohmann::json& config, const HasTensor& has_tensor) = nullptr;
    /// Names of modules or of tensors, where "*" stands for the layer's number. If two entries map
    /// to the same name in `transformers`, they are the first and second half of each expert's
    /// matrix.
    std::span<const GgufName> tensors;
    /// Whether it has the keys of Llama's grouped queries, rotary positions and RMS norms.
    bool has_llama_keys = true;
    bool is_encoder = false;
    /// Whether the rows of queries and keys are reordered so that RoPE pairs adjacent elements.
    bool interleaves_rotary_rows = false;
    /// Whether the layers' matrices are the transposes of those in `transformers`.
    bool transposes = false;
    /// Whether `rope.dimension_count` may be less than a head's width.
    bool has_partial_rotary = false;
    /// What the converter adds to the gain of each norm.
    float gain_offset = 0;
};

/// A family of models. docs/extending.md shows how to add one.
struct Architecture {
    std::string_view model_type;

    /// Writes the forward pass. It refuses by name each option that would change the result and
    /// that coild does not implement. An empty checkpoint will do, so that a model can be refused
    /// before its weights are downloaded.
    Graph (*write_graph)(JsonValue config, const Checkpoint& checkpoint);

    GgufForm gguf;

    /// The start and end token of a model whose files name none. Empty if there is no such.
    std::string_view default_boundary_text;

    /// The id that `transformers` writes for both unless told otherwise, whatever the vocabulary.
    std::optional<Token> default_boundary_id;

    /// An added token that stands for a part of an image. It is left out, as the embedding of a
    /// text model may have no row for it.
    std::string_view image_token;

    /// An end token that ends a turn of a chat, and that the family's configs do not name.
    std::string_view turn_end;
};

std::span<const Architecture* const> all_architectures();

/// Throws if config.json is of a family that coild does not serve.
const Architecture& find_architecture(JsonValue config);

/// The graph of the model that config.json describes.
Graph read_graph(JsonValue config, const Checkpoint& checkpoint);

/// Throws, naming `origin`, unless the checkpoint has each of the graph's tensors in its shape.
void check_tensors(const Graph& graph, const Checkpoint& checkpoint, const std::string& origin);

}  // namespace coild::model
