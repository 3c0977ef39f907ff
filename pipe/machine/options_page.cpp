#include "pipe/machine/options_page.h"

#include <algorithm>
#include <cfloat>
#include <stdexcept>
#include <tuple>

namespace coild::pipe {
namespace {

using model::Automaton;
static_assert(Automaton::max_words == kernels::max_automaton_words &&
              Automaton::max_depth == kernels::max_automaton_depth &&
              Automaton::overrun_byte == kernels::automaton_overrun_byte &&
              Automaton::header_words == kernels::automaton_header_words &&
              Automaton::target_bits == kernels::edge_target_bits &&
              int{Automaton::leave} == kernels::action_leave &&
              int{Automaton::row_words} == kernels::automaton_row_words &&
              int{Automaton::complete} == kernels::ending_complete);

void write_sequences(const TokenSequences& sequences, kernels::Sequences& out) {
    int* next = out.words;
    for (const std::vector<Token>& sequence : sequences) {
        *next++ = static_cast<int>(sequence.size());
        next = std::ranges::copy(sequence, next).out;
    }
    out.size = static_cast<std::uint32_t>(next - out.words);
}

}  // namespace

void check_task(const Task& task, std::uint32_t context, std::uint32_t vocabulary) {
    const auto known = [&](Token token) { return static_cast<std::uint32_t>(token) < vocabulary; };
    const auto fits = [&](const TokenSequences& sequences) {
        std::size_t words = 0;
        for (const std::vector<Token>& sequence : sequences) {
            if (sequence.empty() || !std::ranges::all_of(sequence, known)) return false;
            words += sequence.size() + 1;
        }
        return words <= kernels::max_sequence_words;
    };
    const auto& biases = task.sampling.logit_bias;
    if (task.prompt.size() + task.max_tokens > context || task.expected.size() > task.max_tokens ||
        task.confirmed > task.expected.size() || (!task.expected.empty() && task.score_from) ||
        !std::ranges::all_of(task.expected, known) || !std::ranges::all_of(task.prompt, known) ||
        !fits(task.stops) || !fits(task.sampling.bad_words) ||
        biases.size() > kernels::max_logit_biases ||
        !std::ranges::all_of(biases, known, &std::pair<Token, float>::first) ||
        task.labels.size() > kernels::max_labels || !std::ranges::all_of(task.labels, known) ||
        task.top_logprobs > kernels::max_top_logprobs ||
        (task.automaton && task.automaton->words.size() > Automaton::max_words) ||
        (task.pooling && (task.score_from || task.max_tokens != 0)))
        throw std::invalid_argument("A task has a token or a size that is out of range.");
}

void write_options_page(const Task& task, kernels::OptionsPage& page) {
    const Sampling& sampling = task.sampling;
    page.prompt_length = static_cast<std::uint32_t>(task.prompt.size());
    page.min_length = page.prompt_length + std::min(task.min_tokens, task.max_tokens);
    // A task ends one position before max_length, since its last token needs no row. An embedding
    // does need that row, so it gets one more.
    page.max_length = page.prompt_length + (task.pooling ? 1 : task.max_tokens);
    page.constrained = task.automaton ? 1 : 0;
    page.verifies = task.expected.empty() ? 0 : 1;
    page.thought_budget = task.thought_budget;
    constexpr std::uint32_t poolings[]{kernels::pooling_last, kernels::pooling_mean,
                                       kernels::pooling_first};
    page.pooling =
        task.pooling ? poolings[task.pooling->kind] : std::uint32_t{kernels::pooling_none};
    page.dimensions = task.pooling.value_or(Pooling()).dimensions;
    page.second_type_from = task.second_type_from;
    page.unit_length = task.pooling && task.pooling->unit_length ? 1 : 0;
    page.seed_low = static_cast<std::uint32_t>(sampling.seed);
    page.seed_high = static_cast<std::uint32_t>(sampling.seed >> 32);
    page.choice = sampling.choice;
    // When sampling, the factor is kept finite and above 0 so that no scaled logit is NaN.
    page.inverse_temperature =
        sampling.temperature == 0
            ? 0
            : static_cast<float>(std::clamp<double>(1 / sampling.temperature, FLT_MIN, FLT_MAX));
    page.top_k = sampling.top_k;
    page.top_p = sampling.top_p;
    page.min_p = sampling.min_p;
    page.repetition_penalty = sampling.repetition_penalty;
    page.presence_penalty = sampling.presence_penalty;
    page.frequency_penalty = sampling.frequency_penalty;
    page.top_logprobs = task.top_logprobs;
    page.label_count = static_cast<std::uint32_t>(task.labels.size());
    std::ranges::copy(task.labels, page.labels);
    page.bias_count = static_cast<std::uint32_t>(sampling.logit_bias.size());
    for (std::uint32_t i = 0; i < page.bias_count; i++)
        std::tie(page.bias_tokens[i], page.biases[i]) = sampling.logit_bias[i];
    write_sequences(task.stops, page.stops);
    write_sequences(sampling.bad_words, page.bad_words);
}

}  // namespace coild::pipe
