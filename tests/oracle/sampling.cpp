#include "tests/oracle/sampling.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace coild::tests::oracle {
namespace {

using Tokens = std::span<const model::Token>;

constexpr double banned = -std::numeric_limits<double>::infinity();

void ban_and_bias(Vector& scores, const pipe::Task& task, Tokens output) {
    for (const Tokens word : task.sampling.bad_words) {
        const Tokens start = word.first(word.size() - 1);
        if (start.size() <= output.size() && std::ranges::equal(start, output.last(start.size())))
            scores.at(word.back()) = banned;
    }
    for (const Tokens stop : task.stops)
        if (stop.size() == 1 && output.size() < task.min_tokens) scores.at(stop[0]) = banned;
    for (const auto& [token, bias] : task.sampling.logit_bias) scores.at(token) += bias;
}

void penalise(Vector& scores, const pipe::Task& task, Tokens output) {
    const pipe::Sampling& sampling = task.sampling;
    for (model::Token token = 0; token < std::ssize(scores); token++) {
        double& score = scores[token];
        const auto count = static_cast<double>(std::ranges::count(output, token));
        if (count > 0 || std::ranges::count(task.prompt, token) > 0)
            score *= score > 0 ? 1.0 / sampling.repetition_penalty : sampling.repetition_penalty;
        score -= sampling.frequency_penalty * count;
        if (count > 0) score -= sampling.presence_penalty;
    }
}

void ban_below(Vector& scores, double floor) {
    std::ranges::replace_if(
        scores, [&](double score) { return score < floor; }, banned);
}

Vector softmax(const Vector& scores) {
    Vector shares = log_softmax(scores);
    for (double& share : shares) share = std::exp(share);
    return shares;
}

/// The score of the last of the fewest likeliest tokens that together have `top_p` of the chance.
double nucleus_floor(const Vector& scores, double top_p) {
    const Vector shares = softmax(scores);
    double sum = 0;
    for (const model::Token token : ranking(scores)) {
        sum += shares[token];
        if (sum >= top_p) return scores[token];
    }
    return banned;
}

}  // namespace

std::vector<model::Token> ranking(const Vector& scores) {
    std::vector<model::Token> tokens(scores.size());
    std::iota(tokens.begin(), tokens.end(), 0);
    std::ranges::sort(tokens, {},
                      [&](model::Token token) { return std::pair(-scores[token], token); });
    return tokens;
}

Vector chances(Vector logits, const pipe::Task& task, Tokens output) {
    const pipe::Sampling& sampling = task.sampling;
    Vector scores = std::move(logits);
    ban_and_bias(scores, task, output);
    penalise(scores, task, output);

    const std::vector<model::Token> order = ranking(scores);
    const double highest = scores[order[0]];
    if (highest == banned || sampling.temperature == 0) {
        Vector certain(scores.size());
        certain[order[0]] = highest == banned ? 0 : 1;
        return certain;
    }

    // The likeliest token gets the score 0, so a score is the logarithm of a ratio to its chance.
    for (double& score : scores) score = (score - highest) / sampling.temperature;
    ban_below(scores, std::log(double{sampling.min_p}));
    if (sampling.top_k != 0 && sampling.top_k < scores.size())
        ban_below(scores, scores[order[sampling.top_k - 1]]);
    if (sampling.top_p < 1) ban_below(scores, nucleus_floor(scores, sampling.top_p));
    return softmax(scores);
}

}  // namespace coild::tests::oracle
