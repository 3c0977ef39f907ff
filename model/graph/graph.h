// What a model computes. A graph knows no kernel, buffer or format.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/graph/operations.h"

namespace coild::model {

/// A node's place in its graph. It also stands for the rows that the node gives.
using NodeId = std::uint32_t;

struct Node {
    op::Operation operation;
    std::vector<NodeId> inputs;
    std::uint32_t width = 0;  ///< The length of the rows that it gives.
    std::optional<std::uint32_t> layer;
};

struct Graph {
    /// What the model gives. All but the first are encoders, which read a whole prompt at once.
    enum class Result { logits, states, score };

    Result result = Result::logits;
    /// Each comes after its inputs, and the first is an Embed. Any other Embed has only a table.
    std::vector<Node> nodes;
    NodeId hidden = 0;       ///< The final hidden state, from which embeddings are pooled.
    NodeId output_head = 0;  ///< The Linear that gives a number for each token, in a decoder.
    NodeId logits = 0;  ///< The output head, after any scaling or cap. In an encoder, `hidden`.
    std::uint32_t context = 0;  ///< The most positions that the model takes.

    const op::Embed& embedding() const { return std::get<op::Embed>(nodes.front().operation); }
    bool is_encoder() const { return result != Result::logits; }

    /// An encoder has no output head, and so counts as having a tied one.
    const op::Linear& output() const {
        return is_encoder() ? embedding().table
                            : std::get<op::Linear>(nodes[output_head].operation);
    }
    bool is_tied() const { return output().weights == embedding().table.weights; }

    /// False for the embeddings and the output head.
    bool is_in_a_layer(const std::string& matrix) const;

    std::uint32_t width() const { return nodes[hidden].width; }
    /// The rows of the embedding. The tokenizer may have fewer tokens.
    std::uint32_t vocabulary() const { return embedding().table.outputs; }
    std::uint32_t layers() const;

    /// Every operation of one kind, in order.
    template <typename Operation>
    std::vector<Operation> all() const {
        std::vector<Operation> found;
        for (const Node& node : nodes)
            if (const auto* one = std::get_if<Operation>(&node.operation)) found.push_back(*one);
        return found;
    }

    /// Every matrix, with the embedding's table first. A tied one is there once.
    std::vector<op::Linear> matrices() const;

    /// The name and shape of every tensor that the graph reads.
    std::map<std::string, std::vector<std::uint64_t>> tensor_shapes() const;
};

}  // namespace coild::model
