// What an architecture writes its forward pass with. Each call adds a node and checks the lengths
// of its inputs. A mismatch is a fault in the architecture, and throws std::logic_error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/graph/graph.h"

namespace coild::model {

/// A module's name in the checkpoint, such as "model.layers.3.mlp", and the layer that it is in.
struct Scope {
    std::string name;
    std::optional<std::uint32_t> layer;

    Scope operator/(std::string_view child) const;

    /// The scopes "0", "1" and so on below this one, each a layer.
    std::vector<Scope> layers(std::uint32_t count) const;

    std::string weight() const { return (*this / "weight").name; }
    std::string bias() const { return (*this / "bias").name; }
};

class GraphBuilder;

/// The rows that a node gives.
struct Value {
    GraphBuilder* builder = nullptr;
    NodeId node = 0;
    std::uint32_t width = 0;

    Value operator+(Value other) const;
    Value operator*(Value other) const;
    Value operator*(float factor) const;
    Value slice(std::uint32_t first, std::uint32_t count) const;
    /// Every other run of `run` elements, from run number `which`, 0 or 1, on.
    Value alternate_runs(std::uint32_t which, std::uint32_t run) const;
};

struct LinearOptions {
    bool bias = false;
    bool inputs_first = false;  ///< `transformers` stores it as [inputs, outputs].
    bool precise = false;       ///< As in op::Linear.
};

/// As in op::Experts.
struct ExpertOptions {
    bool bias = false;
    float limit = 0;
    bool gelu = false;
};

class GraphBuilder {
public:
    /// The checkpoint is consulted only for transposed and tied tensors, and may be empty.
    GraphBuilder(Checkpoint checkpoint, std::uint32_t context);
    GraphBuilder(const GraphBuilder&) = delete;
    GraphBuilder& operator=(const GraphBuilder&) = delete;

    Value embed(const Scope& table, std::uint32_t vocabulary, std::uint32_t width,
                const std::optional<Scope>& positions = {});

    Value embed(const op::Embed& tables);

    Value layer_norm(Value x, const Scope& scope, float epsilon);
    /// It takes each run of `size` elements by itself; 0 stands for the whole row.
    Value rms_norm(Value x, const Scope& scope, float epsilon, std::uint32_t size = 0,
                   float gain_offset = 0);
    /// An RMS norm whose gain is the tensor `gain`. If that is empty, it has no gain.
    Value normalize(Value x, float epsilon, std::uint32_t size = 0, const std::string& gain = "");

    Value linear(Value x, const Scope& scope, std::uint32_t outputs, LinearOptions options = {});
    Value silu(Value x);
    Value gelu_tanh(Value x);
    Value activate(Value x, op::Activation::Kind kind);
    Value scale_by(Value x, const Scope& factor);
    /// A cap of 0 is none.
    Value soft_cap(Value x, float cap);

    Value rotate(Value x, const op::Rotate& rotary);
    /// Layers that are given the same keys and values share one cache.
    Value attend(Value queries, Value keys, Value values, std::uint32_t head_width, float scale,
                 std::uint32_t window = 0, const std::optional<Scope>& sinks = {});
    /// An encoder's attention, in which each row sees all of its prompt.
    Value attend_to_all(Value queries, Value keys, Value values, std::uint32_t head_width,
                        float scale);

    Value convolve(Value x, const Scope& scope, std::uint32_t taps, bool silu);
    Value delta_rule(Value qkv, Value b, Value a, const op::DeltaRule& rule);

    Value route(Value scores, std::uint32_t chosen, const std::string& scales = "");
    /// `inner` is the length of a row inside an expert.
    Value experts(Value x, Value routes, const Scope& gate_up, const Scope& down,
                  std::uint32_t inner, ExpertOptions options = {});

    /// Marks `hidden` as the final hidden state, and multiplies it by the output head. As in
    /// `transformers`, a head that differs from the embedding is used even if the two are `tied`.
    Value output_head(Value hidden, bool tied, const Scope& scope = {"lm_head"});

    Graph finish(Value logits);
    Graph finish_encoder(Value hidden, Graph::Result result);

private:
    friend Value;

    /// A node belongs to the layer of the last scope that was named.
    void enter(const Scope& scope) { layer_ = scope.layer; }
    Value add(op::Operation operation, std::vector<NodeId> inputs, std::uint32_t width);

    Checkpoint checkpoint_;
    Graph graph_;
    std::optional<std::uint32_t> layer_;
};

}  // namespace coild::model
