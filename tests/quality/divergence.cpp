// Measures what weight formats lose: perplexity, and mean KL divergence from f32's distributions.
// The tokens are cut into consecutive windows, and each is scored from SCORE_FROM on.
// With --base, the tokens and f32's distributions come from a file that llama-perplexity wrote with
// --kl-divergence-base, and the divergence follows its formula, so that the two can be compared.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>
#include <string_view>

#include <spdlog/fmt/fmt.h>

#include "model/hub/hub.h"
#include "model/weights/panels.h"
#include "pipe/engine/run_tasks.h"
#include "pipe/engine/runtime.h"
#include "pipe/exec/cycle.h"

namespace {

using namespace coild;

/// The log-probability of every token at every scored position.
using Distributions = std::vector<std::vector<float>>;

void normalise(std::vector<float>& logits) {
    const float highest = std::ranges::max(logits);
    double total = 0;
    for (const float logit : logits) total += std::exp(logit - highest);
    const auto log_total = static_cast<float>(std::log(total));
    for (float& logit : logits) logit = logit - highest - log_total;
}

/// The engine's depth must be 1, so that a cycle's logits are still there when it is back.
Distributions distributions_of(pipe::Machine& machine, const pipe::Task& task) {
    const auto logits =
        machine.last.arena.places()[machine.plan.buffer_named("logits")].as<float>();
    const std::size_t vocabulary = machine.layout.vocabulary;

    Distributions rows;
    pipe::run_tasks(machine, {task}, [&](const pipe::Cycle& cycle) {
        for (std::size_t r = 0; r < cycle.batch()[0].logit_rows; r++) {
            std::vector<float>& row = rows.emplace_back(vocabulary);
            pipe::copy(std::span(row), (logits + r * model::padded(vocabulary)).first(vocabulary));
            normalise(row);
        }
    });
    return rows;
}

struct Candidate {
    std::unique_ptr<pipe::Machine> machine;
    double loss = 0, divergence = 0;
};

void measure(const std::vector<std::string>& arguments) {
    const model::Model model = model::open_model(model::locate(arguments[0], "main", {}));
    pipe::Runtime runtime;
    std::vector<Candidate> candidates;
    std::istringstream formats("f32," + arguments[1]);
    pipe::EngineOptions options;
    options.depth = 1;
    while (std::getline(formats, options.weights, ','))
        candidates.push_back({std::make_unique<pipe::Machine>(
            runtime.device(options), runtime.workers(), model, options, model::Progress())});

    std::ifstream file(arguments[2]);
    const std::vector<pipe::Token> tokens{std::istream_iterator<pipe::Token>(file), {}};
    const std::size_t window = std::stoul(arguments[3]), from = std::stoul(arguments[4]);
    if (from == 0 || from >= window || window > tokens.size())
        throw std::invalid_argument("Need 0 < SCORE_FROM < WINDOW <= the number of tokens.");

    std::size_t scored = 0;
    for (std::size_t start = 0; start + window <= tokens.size(); start += window) {
        pipe::Task task;
        task.prompt.assign(tokens.data() + start, tokens.data() + start + window);
        task.score_from = static_cast<std::uint32_t>(from);
        const Distributions exact = distributions_of(*candidates[0].machine, task);
        for (Candidate& candidate : candidates) {
            const Distributions rows = &candidate == candidates.data()
                                           ? exact
                                           : distributions_of(*candidate.machine, task);
            for (std::size_t r = 0; r < window - from; r++) {
                candidate.loss -= rows.at(r)[task.prompt[from + r]];
                for (std::size_t t = 0; t < rows[r].size(); t++)
                    candidate.divergence += std::exp(exact[r][t]) * (exact[r][t] - rows[r][t]);
            }
        }
        scored += window - from;
    }
    for (const Candidate& candidate : candidates) {
        const pipe::EngineInfo info = engine_info(*candidate.machine);
        const auto count = static_cast<double>(scored);
        std::cout << fmt::format(
            R"({{"weights":"{}","weight_bytes":{},"tokens":{},"perplexity":{},"mean_kl":{}}})"
            "\n",
            info.options.weights, info.weight_bytes, scored, std::exp(candidate.loss / count),
            candidate.divergence / count);
    }
}

template <class T>
std::vector<T> read_values(std::istream& file, std::size_t count) {
    std::vector<T> values(count);
    const auto bytes = static_cast<std::streamsize>(count * sizeof(T));
    if (!file.read(reinterpret_cast<char*>(values.data()), bytes))
        throw std::runtime_error("The base file is missing or cut short.");
    return values;
}

/// Reads one position of a base file: a step, the lowest log-probability, and each token's number
/// of steps above that. As in llama-perplexity, log-probabilities below -16 are left out.
double divergence_from_next(std::istream& base, const std::vector<float>& row) {
    const auto grid = read_values<float>(base, 2);
    const auto steps = read_values<std::uint16_t>(base, row.size() + row.size() % 2);
    double sum = 0;
    for (std::size_t t = 0; t < row.size(); t++) {
        const float exact = grid[0] * static_cast<float>(steps[t]) + grid[1];
        if (exact > -16) sum += std::exp(exact) * (exact - row[t]);
    }
    return sum;
}

/// llama-perplexity may replace each window's first token by the one that begins a text, and the
/// file does not say whether it did. The model must be one that asks for no such token.
void measure_against_base(const std::string& base_path, const std::string& model_path,
                          const std::string& kv_type) {
    std::ifstream base(base_path, std::ios::binary);
    if (std::string_view(read_values<char>(base, 8).data(), 8) != "_logits_")
        throw std::invalid_argument(base_path + " was not written by llama-perplexity.");
    const auto header = read_values<std::uint32_t>(base, 3);
    const std::size_t window = header[0], vocabulary = header[1], windows = header[2];
    const auto tokens = read_values<std::int32_t>(base, window * windows);

    const model::Model model = model::open_model(model::locate(model_path, "main", {}));
    pipe::Runtime runtime;
    pipe::EngineOptions options;
    options.depth = 1;
    options.kv_type = kv_type;
    pipe::Machine machine(runtime.device(options), runtime.workers(), model, options, {});
    if (machine.layout.vocabulary != vocabulary)
        throw std::invalid_argument(base_path + " is for a model with another vocabulary.");

    const std::size_t from = window / 2 + 1, scored = windows * (window - from);
    double divergence = 0;
    for (std::size_t start = 0; start < tokens.size(); start += window) {
        pipe::Task task;
        task.prompt.assign(tokens.data() + start, tokens.data() + start + window);
        task.score_from = static_cast<std::uint32_t>(from);
        const Distributions rows = distributions_of(machine, task);
        for (std::size_t r = 0; r < window - from; r++)
            divergence += divergence_from_next(base, rows.at(r));
    }
    std::cout << fmt::format(R"({{"tokens":{},"mean_kl":{}}})", scored,
                             divergence / static_cast<double>(scored))
              << '\n';
}

}  // namespace

int main(int argc, char** argv) {
    try {
        if (argc == 5 && std::string_view(argv[1]) == "--base") {
            measure_against_base(argv[2], argv[3], argv[4]);
            return 0;
        }
        if (argc != 6) {
            std::cerr << "Usage: coild_divergence MODEL FORMAT[,FORMAT...] TOKENS_FILE WINDOW "
                         "SCORE_FROM\n"
                         "   or: coild_divergence --base FILE MODEL KV_TYPE\n";
            return 2;
        }
        measure({argv + 1, argv + argc});
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
