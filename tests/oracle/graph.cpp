#include "tests/oracle/graph.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <numbers>
#include <numeric>

namespace coild::tests::oracle {
namespace {

namespace op = model::op;

Vector read_row(const model::Checkpoint& checkpoint, const std::string& name, std::size_t row,
                std::size_t size) {
    std::vector<float> values(size);
    if (!name.empty()) checkpoint.read(name, row * size, values);
    return {values.begin(), values.end()};
}

Vector slice(const Vector& row, std::size_t first, std::size_t count) {
    return {row.begin() + static_cast<std::ptrdiff_t>(first),
            row.begin() + static_cast<std::ptrdiff_t>(first + count)};
}

Vector scaled(Vector row, double factor) {
    for (double& x : row) x *= factor;
    return row;
}

/// Computes one node for a whole sequence, from the results of the nodes before it.
struct Interpreter {
    const model::Model& model;
    std::span<const model::Token> tokens;
    const std::vector<Rows>& results;
    const model::Node& node;

    const Vector& in(std::size_t input, std::size_t row) const {
        return results[node.inputs.at(input)][row];
    }

    Rows each_row(const std::function<Vector(std::size_t)>& compute) const {
        Rows rows;
        for (std::size_t r = 0; r < tokens.size(); r++) rows.push_back(compute(r));
        return rows;
    }

    Rows operator()(const op::Embed& tables) const {
        return each_row([&](std::size_t r) {
            if (results.empty()) return embed(model, tokens[r], r);
            return read_row(model.checkpoint, tables.table.weights, tokens[r], node.width);
        });
    }

    Rows operator()(const op::Norm& weights) const {
        return each_row([&](std::size_t r) {
            Vector out;
            for (std::size_t first = 0; first < node.width; first += weights.size) {
                const Vector run = norm(model, weights, slice(in(0, r), first, weights.size));
                out.insert(out.end(), run.begin(), run.end());
            }
            return out;
        });
    }

    Rows operator()(const op::Linear& linear) const {
        const Rows matrix = read_matrix(model.checkpoint, linear);
        const Vector bias = read_row(model.checkpoint, linear.bias, 0, linear.outputs);
        return each_row([&](std::size_t r) { return add(multiply(matrix, in(0, r)), bias); });
    }

    Rows operator()(const op::Activation& activation) const {
        return each_row([&](std::size_t r) {
            if (activation.kind == op::Activation::silu)
                return gate(in(0, r), Vector(node.width, 1));
            if (activation.kind == op::Activation::gelu_tanh) return gelu(in(0, r));
            Vector out = in(0, r);
            for (double& x : out) {
                x = activation.kind == op::Activation::gelu_erf
                        ? x * std::erfc(-x / std::numbers::sqrt2) / 2
                    : activation.kind == op::Activation::tanh ? std::tanh(x)
                                                              : 1 / (1 + std::exp(-x));
            }
            return out;
        });
    }

    Rows operator()(const op::Add& /*add*/) const {
        return each_row([&](std::size_t r) { return add(in(0, r), in(1, r)); });
    }

    Rows operator()(const op::Multiply& /*multiply*/) const {
        return each_row([&](std::size_t r) {
            Vector out = in(0, r);
            for (std::size_t i = 0; i < out.size(); i++) out[i] *= in(1, r)[i % in(1, r).size()];
            return out;
        });
    }

    Rows operator()(const op::Scale& scale) const {
        return each_row([&](std::size_t r) { return scaled(in(0, r), scale.factor); });
    }

    Rows operator()(const op::LearnedScale& scale) const {
        return (*this)(
            op::Scale{static_cast<float>(read_row(model.checkpoint, scale.factor, 0, 1)[0])});
    }

    Rows operator()(const op::SoftCap& soft) const {
        return each_row([&](std::size_t r) {
            Vector out = in(0, r);
            for (double& x : out) x = soft.cap * std::tanh(x / soft.cap);
            return out;
        });
    }

    Rows operator()(const op::Slice& part) const {
        const std::size_t run = part.run != 0 ? part.run : node.width;
        return each_row([&](std::size_t r) {
            Vector out(node.width);
            for (std::size_t i = 0; i < out.size(); i++)
                out[i] = in(0, r)[part.first + i / run * run + i];
            return out;
        });
    }

    Rows operator()(const op::Convolve& filter) const {
        const Vector weights =
            read_row(model.checkpoint, filter.weights, 0, std::size_t{filter.width} * filter.taps);
        return each_row([&](std::size_t r) {
            Vector out(filter.width);
            for (std::size_t i = 0; i < out.size(); i++) {
                for (std::size_t age = 0; age < filter.taps && age <= r; age++)
                    out[i] += weights[(i + 1) * filter.taps - 1 - age] * in(0, r - age)[i];
            }
            return filter.silu ? gate(out, Vector(out.size(), 1)) : out;
        });
    }

    Rows operator()(const op::DeltaRule& rule) const {
        const Vector rates = read_row(model.checkpoint, rule.rates, 0, rule.value_heads);
        const Vector biases = read_row(model.checkpoint, rule.biases, 0, rule.value_heads);
        std::vector<Rows> states(rule.value_heads, Rows(rule.value_width, Vector(rule.key_width)));
        const std::size_t keys = std::size_t{rule.key_heads} * rule.key_width;
        return each_row([&](std::size_t r) {
            const auto unit = [&](std::size_t first) {
                const Vector head = slice(in(0, r), first, rule.key_width);
                return scaled(head, 1 / std::sqrt(multiply({head}, head)[0] + 1e-6));
            };
            Vector out;
            for (std::size_t h = 0; h < rule.value_heads; h++) {
                const std::size_t own =
                    rule.converted ? h % rule.key_heads : h * rule.key_heads / rule.value_heads;
                const Vector q = unit(own * rule.key_width), k = unit(keys + own * rule.key_width);
                const double rate = rule.converted ? rates[h] : -std::exp(rates[h]);
                const double decay = std::pow(1 + std::exp(in(2, r)[h] + biases[h]), rate);
                for (Vector& column : states[h]) {
                    column = scaled(column, decay);
                    const double error = in(0, r)[2 * keys + out.size()] - multiply({column}, k)[0];
                    column = add(column, scaled(k, error / (1 + std::exp(-in(1, r)[h]))));
                    out.push_back(multiply({column}, q)[0] / std::sqrt(rule.key_width));
                }
            }
            return out;
        });
    }

    Rows operator()(const op::Rotate& rotate) const {
        const std::size_t half = rotate.frequencies.size();
        return each_row([&](std::size_t r) {
            Vector out = in(0, r);
            for (std::size_t head = 0; head < out.size(); head += rotate.head_width()) {
                for (std::size_t i = 0; i < half; i++) {
                    const std::complex<double> turned =
                        std::complex(out[head + i], out[head + half + i]) *
                        std::polar(double{rotate.magnitude},
                                   rotate.frequencies[i] * static_cast<double>(r));
                    out[head + i] = turned.real();
                    out[head + half + i] = turned.imag();
                }
            }
            return out;
        });
    }

    Rows operator()(const op::Attend& sizes) const {
        const Vector sinks = read_row(model.checkpoint, sizes.sinks, 0, sizes.heads);
        const Rows qkv = each_row([&](std::size_t r) {
            Vector row;
            for (std::size_t i = 0; i < 3; i++)
                row.insert(row.end(), in(i, r).begin(), in(i, r).end());
            return row;
        });
        return each_row([&](std::size_t r) {
            if (sizes.causal) return attend(sizes, std::span(qkv).first(r + 1), sinks);
            Rows all = qkv;  // The order of the others does not matter, so this row can come last.
            std::swap(all[r], all.back());
            return attend(sizes, all, sinks);
        });
    }

    Rows operator()(const op::Route& sizes) const {
        const Vector scales = read_row(model.checkpoint, sizes.scales, 0, sizes.experts);
        return each_row([&](std::size_t r) {
            Vector routes = route(in(0, r), sizes.chosen);
            for (std::size_t j = 0; j < sizes.chosen && !sizes.scales.empty(); j++)
                routes[sizes.chosen + j] *= scales[static_cast<std::size_t>(routes[j])];
            return routes;
        });
    }

    Rows operator()(const op::Experts& experts) const {
        return each_row([&](std::size_t r) {
            const Vector& routes = in(1, r);
            const std::size_t chosen = routes.size() / 2;
            Vector sum(node.width);
            for (std::size_t j = 0; j < chosen; j++) {
                const auto number = static_cast<std::size_t>(routes[j]);
                sum = add(sum, scaled(expert(model.checkpoint, experts, number, in(0, r)),
                                      routes[chosen + j]));
            }
            return sum;
        });
    }
};

Rows evaluate(const model::Model& model, std::span<const model::Token> tokens, model::NodeId last) {
    std::vector<Rows> results;
    for (const model::Node& node : std::span(model.graph.nodes).first(last + 1))
        results.push_back(std::visit(Interpreter{model, tokens, results, node}, node.operation));
    return results.back();
}

}  // namespace

Rows read_matrix(const model::Checkpoint& checkpoint, const op::Linear& matrix,
                 std::size_t expert) {
    const std::size_t inputs = matrix.inputs, outputs = matrix.outputs;
    const Vector stored = read_row(checkpoint, matrix.weights, expert, inputs * outputs);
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
    const op::Embed& tables = model.graph.embedding();
    const auto row = [&](const std::string& table, std::size_t index) {
        return read_row(model.checkpoint, table, index, tables.table.inputs);
    };
    return add(add(row(tables.table.weights, token), row(tables.types, 0)),
               row(tables.positions, tables.first_position + position));
}

Vector norm(const model::Model& model, const op::Norm& weights, Vector in) {
    const auto size = static_cast<double>(in.size());
    const double mean = !weights.centred ? 0 : std::accumulate(in.begin(), in.end(), 0.0) / size;
    double variance = 0;
    for (const double x : in) variance += (x - mean) * (x - mean) / size;
    const double deviation = std::sqrt(variance + weights.epsilon);

    const Vector gain = read_row(model.checkpoint, weights.gain, 0, in.size());
    for (std::size_t i = 0; i < in.size(); i++)
        in[i] = (in[i] - mean) / deviation * (gain[i] + weights.gain_offset);
    return add(in, read_row(model.checkpoint, weights.bias, 0, in.size()));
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

Vector attend(const op::Attend& sizes, std::span<const Vector> qkv, const Vector& sinks) {
    if (sizes.window != 0 && sizes.window < qkv.size()) qkv = qkv.last(sizes.window);
    const std::size_t width = sizes.head_width;
    Vector out(sizes.heads * width);
    for (std::size_t head = 0; head < sizes.heads; head++) {
        const double* query = &qkv.back()[head * width];
        const std::size_t key = (sizes.heads + head / (sizes.heads / sizes.kv_heads)) * width;
        const std::size_t value = key + sizes.kv_heads * width;

        Vector scores(qkv.size());
        for (std::size_t i = 0; i < qkv.size(); i++)
            scores[i] = sizes.scale * std::inner_product(query, query + width, &qkv[i][key], 0.0);
        if (!sizes.sinks.empty()) scores.push_back(sinks.at(head));
        scores = log_softmax(scores);
        for (std::size_t i = 0; i < qkv.size(); i++) {
            const double weight = std::exp(scores[i]);
            for (std::size_t d = 0; d < width; d++)
                out[head * width + d] += weight * qkv[i][value + d];
        }
    }
    return out;
}

Vector route(const Vector& scores, std::size_t chosen) {
    std::vector<std::size_t> experts(scores.size());
    std::iota(experts.begin(), experts.end(), 0);
    std::ranges::stable_sort(experts, std::greater(), [&](std::size_t e) { return scores[e]; });
    Vector routes, best;
    for (const std::size_t e : std::span(experts).first(chosen)) {
        routes.push_back(static_cast<double>(e));
        best.push_back(scores[e]);
    }
    for (const double logprob : log_softmax(best)) routes.push_back(std::exp(logprob));
    return routes;
}

Vector expert(const model::Checkpoint& checkpoint, const op::Experts& stacks, std::size_t number,
              const Vector& in) {
    const std::size_t inner = stacks.down.inputs;
    const auto apply = [&](const op::Linear& stack, const Vector& row) {
        return add(multiply(read_matrix(checkpoint, stack, number), row),
                   read_row(checkpoint, stack.bias, number, stack.outputs));
    };
    const Vector both = apply(stacks.gate_up, in);
    Vector gated = gate(slice(both, 0, inner), slice(both, inner, inner));
    for (std::size_t i = 0; i < inner && stacks.gelu; i++)
        gated[i] = gelu({both[i]})[0] * both[inner + i];
    for (std::size_t i = 0; i < inner && stacks.limit != 0; i++) {
        const double limit = stacks.limit, g = std::min(both[i], limit);
        gated[i] =
            g / (1 + std::exp(-1.702 * g)) * (std::clamp(both[inner + i], -limit, limit) + 1);
    }
    return apply(stacks.down, gated);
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
    return evaluate(model, tokens, model.graph.hidden);
}

Rows logits(const model::Model& model, std::span<const model::Token> tokens) {
    return evaluate(model, tokens, model.graph.logits);
}

}  // namespace coild::tests::oracle
