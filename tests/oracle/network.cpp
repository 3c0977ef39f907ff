#include "tests/oracle/network.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

namespace coild::tests::oracle {
namespace {

Vector read_row(const model::Checkpoint& checkpoint, const std::string& name, std::size_t row,
                std::size_t size) {
    std::vector<float> values(size);
    if (!name.empty()) checkpoint.read(name, row * size, values);
    return {values.begin(), values.end()};
}

Rows norm_rows(const model::Model& model, const model::Norm& weights, Rows rows) {
    for (Vector& row : rows) row = norm(model, weights, row);
    return rows;
}

Rows project(const model::Model& model, const model::Linear& linear, Rows rows) {
    const Rows matrix = read_matrix(model.checkpoint, linear);
    const Vector bias = read_vector(model.checkpoint, linear.bias, linear.outputs);
    for (Vector& row : rows) row = add(multiply(matrix, row), bias);
    return rows;
}

/// Norms a head that starts at `first`, if the model does, and turns it by its position.
void rotate_head(const model::Model& model, const std::string& gain, std::size_t position,
                 Vector::iterator first) {
    const Vector frequencies(model.network.rotary_frequencies.begin(),
                             model.network.rotary_frequencies.end());
    Vector head(first, first + model.network.shape.head_width);
    if (!gain.empty()) head = norm(model, {gain}, head);
    for (std::size_t i = 0; i < frequencies.size(); i++) {
        const std::complex<double> turned =
            std::complex(head[i], head[i + frequencies.size()]) *
            std::polar(1.0, frequencies[i] * static_cast<double>(position));
        head[i] = turned.real();
        head[i + frequencies.size()] = turned.imag();
    }
    std::ranges::copy(head, first);
}

Rows attention_half(const model::Model& model, const model::Layer& layer, const Rows& in) {
    const model::Shape& shape = model.network.shape;
    Rows qkv(in.size());
    for (const model::Linear& part : layer.qkv) {
        const Rows more = project(model, part, norm_rows(model, layer.attention_norm, in));
        for (std::size_t i = 0; i < in.size(); i++)
            qkv[i].insert(qkv[i].end(), more[i].begin(), more[i].end());
    }
    for (std::size_t i = 0; i < in.size(); i++) {
        for (std::ptrdiff_t head = 0; head < shape.heads + shape.kv_heads; head++) {
            rotate_head(model, head < shape.heads ? layer.query_gain : layer.key_gain, i,
                        qkv[i].begin() + head * shape.head_width);
        }
    }
    Rows attended(qkv.size());
    for (std::size_t i = 0; i < qkv.size(); i++)
        attended[i] = attend(model.network.shape, layer.attention_scale, {qkv.data(), i + 1});
    return project(model, layer.attention_out, attended);
}

Rows feed_forward_half(const model::Model& model, const model::Layer& layer, const Rows& in) {
    const Rows normed = norm_rows(model, layer.feed_forward_norm, in);
    const Rows gates = layer.gate ? project(model, *layer.gate, normed) : Rows();
    Rows inner = project(model, layer.up, normed);
    for (std::size_t i = 0; i < inner.size(); i++)
        inner[i] = layer.gate ? gate(gates[i], inner[i]) : gelu(inner[i]);
    return project(model, layer.down, inner);
}

}  // namespace

Vector read_vector(const model::Checkpoint& checkpoint, const std::string& name, std::size_t size) {
    return read_row(checkpoint, name, 0, size);
}

Rows read_matrix(const model::Checkpoint& checkpoint, const model::Linear& matrix) {
    const std::size_t inputs = matrix.inputs, outputs = matrix.outputs;
    const Vector stored = read_vector(checkpoint, matrix.weights, inputs * outputs);
    Rows rows(outputs, Vector(inputs));
    for (std::size_t out = 0; out < outputs; out++) {
        for (std::size_t in = 0; in < inputs; in++)
            rows[out][in] = stored[matrix.inputs_first ? in * outputs + out : out * inputs + in];
    }
    return rows;
}

Vector add(Vector left, const Vector& right) {
    for (std::size_t i = 0; i < left.size(); i++) left[i] += right.at(i);
    return left;
}

Vector embed(const model::Model& model, model::Token token, std::size_t position) {
    const model::Network& network = model.network;
    const std::size_t width = network.shape.width;
    return add(read_row(model.checkpoint, network.token_embedding.weights, token, width),
               read_row(model.checkpoint, network.position_embedding, position, width));
}

Vector norm(const model::Model& model, const model::Norm& weights, Vector in) {
    const auto size = static_cast<double>(in.size());
    const double mean =
        model.network.shape.rms_norm ? 0 : std::accumulate(in.begin(), in.end(), 0.0) / size;
    double variance = 0;
    for (const double x : in) variance += (x - mean) * (x - mean) / size;
    const double deviation = std::sqrt(variance + model.network.shape.norm_epsilon);

    const Vector gain = read_vector(model.checkpoint, weights.gain, in.size());
    for (std::size_t i = 0; i < in.size(); i++) in[i] = (in[i] - mean) / deviation * gain[i];
    return add(in, read_vector(model.checkpoint, weights.bias, in.size()));
}

Vector multiply(const Rows& matrix, const Vector& in) {
    Vector out(matrix.size());
    for (std::size_t i = 0; i < out.size(); i++)
        out[i] = std::inner_product(in.data(), in.data() + in.size(), matrix[i].data(), 0.0);
    return out;
}

Vector gelu(Vector in) {
    for (double& x : in)
        x *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    return in;
}

Vector gate(Vector gates, const Vector& in) {
    for (std::size_t i = 0; i < in.size(); i++) gates[i] *= in[i] / (1 + std::exp(-gates[i]));
    return gates;
}

Vector attend(const model::Shape& shape, double scale, std::span<const Vector> qkv) {
    const std::size_t width = shape.head_width;
    Vector out(shape.heads * width);
    for (std::size_t head = 0; head < shape.heads; head++) {
        const double* query = &qkv.back()[head * width];
        const std::size_t key = (shape.heads + head / (shape.heads / shape.kv_heads)) * width;
        const std::size_t value = key + shape.kv_heads * width;

        Vector scores(qkv.size());
        for (std::size_t i = 0; i < qkv.size(); i++)
            scores[i] = scale * std::inner_product(query, query + width, &qkv[i][key], 0.0);
        scores = log_softmax(scores);
        for (std::size_t i = 0; i < qkv.size(); i++) {
            const double weight = std::exp(scores[i]);
            for (std::size_t d = 0; d < width; d++)
                out[head * width + d] += weight * qkv[i][value + d];
        }
    }
    return out;
}

Vector log_softmax(Vector logits) {
    const double highest = std::ranges::max(logits);
    double total = 0;
    for (const double logit : logits) total += std::exp(logit - highest);
    for (double& logit : logits) logit = logit - highest - std::log(total);
    return logits;
}

double entropy(const Vector& logprobs) {
    double sum = 0;
    for (const double logprob : logprobs) sum -= std::exp(logprob) * logprob;
    return sum;
}

Rows hidden_states(const model::Model& model, std::span<const model::Token> tokens) {
    const model::Network& network = model.network;
    Rows rows(tokens.size());
    for (std::size_t i = 0; i < rows.size(); i++) rows[i] = embed(model, tokens[i], i);
    for (const model::Layer& layer : network.layers) {
        for (const auto half : {attention_half, feed_forward_half}) {
            const Rows change = half(model, layer, rows);
            for (std::size_t i = 0; i < rows.size(); i++) rows[i] = add(rows[i], change[i]);
        }
    }
    return norm_rows(model, network.final_norm, rows);
}

Rows logits(const model::Model& model, std::span<const model::Token> tokens) {
    return project(model, model.network.output.value_or(model.network.token_embedding),
                   hidden_states(model, tokens));
}

}  // namespace coild::tests::oracle
