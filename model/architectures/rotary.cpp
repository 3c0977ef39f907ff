#include "model/architectures/rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "model/architectures/options.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

/// Llama 3 slows the frequencies that make few turns over the context that it was first trained on,
/// keeps those that make many, and blends between the two.
void scale_like_llama3(JsonValue rope, std::uint32_t context, std::vector<float>& frequencies) {
    const double factor = rope["factor"].number(1, 1e6);
    const double few_turns = rope["low_freq_factor"].number(0, 1e6);
    const double many_turns = rope["high_freq_factor"].number(0, 1e6);
    if (many_turns <= few_turns) rope["high_freq_factor"].refuse("it must exceed low_freq_factor");
    const double trained =
        read_length(rope["original_max_position_embeddings"], context, most::context);
    for (float& frequency : frequencies) {
        const double turns = trained * frequency / (2 * std::numbers::pi);
        const double kept = std::clamp((turns - few_turns) / (many_turns - few_turns), 0.0, 1.0);
        frequency = static_cast<float>(frequency * (kept + (1 - kept) / factor));
    }
}

void apply_stored_divisors(const Checkpoint& checkpoint, std::vector<float>& frequencies) {
    const std::string name = rotary_divisors;
    if (!checkpoint.contains(name)) return;
    if (checkpoint.info(name).shape != std::vector<std::uint64_t>{frequencies.size()}) {
        fail("{} must have {} elements, half of a head's width.", name, frequencies.size());
    }
    std::vector<float> divisors(frequencies.size());
    checkpoint.read(name, 0, divisors);
    for (std::size_t i = 0; i < divisors.size(); i++) frequencies[i] /= divisors[i];
}

}  // namespace

op::Rotate read_rotary(JsonValue config, const Checkpoint& checkpoint, std::uint32_t head_width,
                       std::uint32_t context) {
    // Version 5 of `transformers` gathers the settings in one object; older files spread them out.
    const bool older = config["rope_scaling"] && !config["rope_scaling"].members().empty();
    const JsonValue rope = config[older ? "rope_scaling" : "rope_parameters"];
    const auto setting = [&](const char* key) { return rope[key] ? rope[key] : config[key]; };
    const JsonValue kind = rope["rope_type"] ? rope["rope_type"] : rope["type"];
    require_one_of(kind, {"default", "linear", "llama3"});
    for (const char* key : {"full_attention", "sliding_attention", "mrope_section"}) {
        if (rope[key]) rope[key].refuse(not_implemented);
    }
    if (config["rope_interleaved"].flag(false)) config["rope_interleaved"].refuse(not_implemented);
    if (const JsonValue part = setting("partial_rotary_factor"); part && part.number(0, 1) != 1) {
        part.refuse(not_implemented);
    }

    // Single precision, as in training: far into a context, a frequency's last bit shows.
    const JsonValue theta = setting("rope_theta");
    const auto base = static_cast<float>(theta ? theta.number(1, 1e30) : 10000);
    std::vector<float> frequencies(head_width / 2);
    for (std::size_t i = 0; i < frequencies.size(); i++) {
        const float exponent = static_cast<float>(2 * i) / static_cast<float>(head_width);
        frequencies[i] = 1 / static_cast<float>(std::pow(double{base}, double{exponent}));
    }
    if (kind && kind.text() == "llama3") scale_like_llama3(rope, context, frequencies);
    if (kind && kind.text() == "linear") {
        const auto factor = static_cast<float>(rope["factor"].number(1, 1e6));
        for (float& frequency : frequencies) frequency /= factor;
    }
    apply_stored_divisors(checkpoint, frequencies);
    return {frequencies};
}

}  // namespace coild::model
