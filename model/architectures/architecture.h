#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/network.h"
#include "model/io/json_file.h"
#include "model/tokenizer/token.h"

namespace coild::model {

/// The largest shape that any architecture may ask for.
inline constexpr Shape max_shape{.layers = 1024,
                                 .width = 32768,
                                 .heads = 1024,
                                 .kv_heads = 1024,
                                 .head_width = 256,
                                 .inner = 131072,
                                 .context = 1 << 20,
                                 .vocabulary = max_vocabulary};

/// A GGUF file keeps Llama 3's scaling in this tensor, as a divisor for each rotary frequency. Its
/// values go into the Network itself, so tensor_shapes() leaves it out.
inline constexpr const char* rotary_divisors = "rope_freqs.weight";

/// A family of models: how to read its config.json, and what it calls its tensors.
struct Architecture {
    std::string_view model_type;

    /// Refuses by name each option that would change the result and that coild does not implement.
    /// It needs no weights, so a model can be refused before they are downloaded.
    Shape (*read_shape)(JsonValue config);

    Network (*read_network)(JsonValue config, const Checkpoint& checkpoint);

    /// The start and end token of a model whose files name none. Empty if there is no such.
    std::string_view default_boundary_text;

    /// The id that `transformers` writes for both unless told otherwise, whatever the vocabulary.
    std::optional<Token> default_boundary_id;
};

/// Throws if config.json is of a family that coild does not serve.
const Architecture& find_architecture(JsonValue config);

/// Whether two tensors have the same shape and values, as a tied head that was saved twice does.
bool are_copies(const Checkpoint& checkpoint, const std::string& a, const std::string& b);

/// Decides where the logits come from, once `network.token_embedding` is set. As in `transformers`,
/// a head that differs from the embedding is used even if config.json calls the two tied.
void choose_head(bool tied, const Checkpoint& checkpoint, Network& network);

/// The name and shape of every tensor that the network reads.
std::map<std::string, std::vector<std::uint64_t>> tensor_shapes(const Network& network);

/// Throws, naming `origin`, unless the checkpoint has all of those.
void check_tensors(const Network& network, const Checkpoint& checkpoint, const std::string& origin);

}  // namespace coild::model
