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

/// YaRN blends in the same way, but along a ramp that is linear in the frequency's index. It also
/// scales up queries and keys, which is its attention temperature.
void scale_like_yarn(JsonValue rope, double base, double trained, double factor,
                     op::Rotate& rotary) {
    const auto setting = [&](const char* key, double otherwise) {
        return rope[key] && !rope[key].equals(0) ? rope[key].number(1e-6, 1e6) : otherwise;
    };
    if (base == 1) rope.refuse("YaRN needs a rope_theta above 1");
    const double size = rotary.turned();
    const auto place_with = [&](double turns) {
        return size * std::log(trained / (turns * 2 * std::numbers::pi)) / (2 * std::log(base));
    };
    double first = place_with(setting("beta_fast", 32)), last = place_with(setting("beta_slow", 1));
    if (rope["truncate"].flag(true)) {
        first = std::floor(first);
        last = std::ceil(last);
    }
    first = std::max(first, 0.0);
    last = std::min(last, size - 1);
    const double length = first == last ? 0.001 : last - first;
    for (std::size_t i = 0; i < rotary.frequencies.size(); i++) {
        const double slowed = std::clamp((static_cast<double>(i) - first) / length, 0.0, 1.0);
        rotary.frequencies[i] *= static_cast<float>(1 - slowed + slowed / factor);
    }

    const auto gain = [&](double weight) {
        return 1 + 0.1 * weight * std::log(std::max(factor, 1.0));
    };
    const double above = setting("mscale", 0), below = setting("mscale_all_dim", 0);
    rotary.magnitude =
        static_cast<float>(above != 0 && below != 0 ? gain(above) / gain(below) : gain(1));
}

std::vector<float> divided(std::vector<float> frequencies, JsonValue list) {
    const std::vector<JsonValue> divisors = list.items();
    if (divisors.size() != frequencies.size())
        list.refuse(fmt::format("it must have {} numbers", frequencies.size()));
    for (std::size_t i = 0; i < divisors.size(); i++)
        frequencies[i] /= static_cast<float>(divisors[i].number(1e-6, 1e6));
    return frequencies;
}

/// LongRoPE has a divisor for each frequency, in one list for short contexts and one for long.
void scale_like_longrope(JsonValue rope, std::uint32_t trained, double factor, op::Rotate& rotary) {
    rotary.short_context = trained;
    rotary.short_frequencies = divided(rotary.frequencies, rope["short_factor"]);
    rotary.frequencies = divided(rotary.frequencies, rope["long_factor"]);
    if (factor > 1 && trained > 1)
        rotary.magnitude = static_cast<float>(std::sqrt(1 + std::log(factor) / std::log(trained)));
}

std::uint32_t read_rotary_width(JsonValue share, const RotaryKeys& keys, std::uint32_t head_width) {
    const double part = share ? share.number(0, 1) : keys.default_share;
    if (part == 1) return head_width;
    if (!keys.partial) share.refuse(not_implemented);
    const auto turned = static_cast<std::uint32_t>(head_width * part + 1e-9);
    if (turned == 0 || turned % 2 != 0)
        share.refuse(
            fmt::format("that turns {} elements of a head, which are not whole pairs", turned));
    return turned;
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

op::Rotate read_rotary(JsonValue config, const RotaryKeys& keys, const Checkpoint& checkpoint,
                       std::uint32_t head_width, std::uint32_t context) {
    // Version 5 of `transformers` gathers the settings in one object; older files spread them out.
    const bool older = keys.scaled && !config["rope_scaling"].is_off();
    JsonValue rope = config[older ? "rope_scaling" : "rope_parameters"];
    if (!older && keys.layer_type != nullptr) rope = rope[keys.layer_type];
    const auto setting = [&](const char* key, const char* older_key) {
        return rope[key] ? rope[key] : config[older_key];
    };
    const JsonValue type = rope["rope_type"] ? rope["rope_type"] : rope["type"];
    require_one_of(type, {"default", "linear", "llama3", "yarn", "longrope", "su", "proportional"});
    const bool is_preset = !rope && keys.default_proportion != 0;
    const std::string kind = type ? type.text() : is_preset ? "proportional" : "default";
    for (const char* key : {"full_attention", "sliding_attention"}) {
        if (rope[key]) rope[key].refuse(not_implemented);
    }
    if (rope["mrope_section"] && !keys.has_axes) rope["mrope_section"].refuse(not_implemented);
    if (config["rope_interleaved"].flag(false)) config["rope_interleaved"].refuse(not_implemented);
    const JsonValue share = setting("partial_rotary_factor", "partial_rotary_factor");
    const std::uint32_t turned =
        kind == "proportional" ? head_width : read_rotary_width(share, keys, head_width);

    // This is single precision, as in training. At large positions even a frequency's last bit
    // changes the angle.
    const JsonValue theta = setting("rope_theta", keys.theta);
    const auto base = static_cast<float>(theta ? theta.number(1, 1e30) : keys.default_theta);
    op::Rotate rotary{.unturned = head_width - turned};
    for (std::uint32_t i = 0; i < turned; i += 2) {
        const float exponent = static_cast<float>(i) / static_cast<float>(turned);
        rotary.frequencies.push_back(1 /
                                     static_cast<float>(std::pow(double{base}, double{exponent})));
    }

    if (kind == "proportional") {
        // The frequencies are those of a whole head, and those beyond the rotated fraction are 0.
        const double part = share ? share.number(0, 1) : is_preset ? keys.default_proportion : 1;
        rotary.frequencies.resize(static_cast<std::size_t>(part * head_width / 2));
        rotary.frequencies.resize(head_width / 2);
    }
    if (kind == "linear" || (kind == "proportional" && rope["factor"])) {
        const auto factor = static_cast<float>(rope["factor"].number(1, 1e6));
        for (float& frequency : rotary.frequencies) frequency /= factor;
    } else if (kind == "llama3") {
        scale_like_llama3(rope, context, rotary.frequencies);
    } else if (kind != "default" && kind != "proportional") {
        const char* key = "original_max_position_embeddings";
        const std::uint32_t trained =
            read_length(config[key] ? config[key] : rope[key], context, most::context);
        const double factor =
            rope["factor"] ? rope["factor"].number(1, 1e6) : static_cast<double>(context) / trained;
        // Phi-3's first configs call LongRoPE "su" or "yarn".
        if (kind == "yarn" && !rope["long_factor"])
            scale_like_yarn(rope, base, trained, factor, rotary);
        else
            scale_like_longrope(rope, trained, factor, rotary);
        if (const JsonValue given = rope["attention_factor"])
            rotary.magnitude = static_cast<float>(given.number(1e-6, 1e6));
    }
    if (keys.scaled) apply_stored_divisors(checkpoint, rotary.frequencies);
    return rotary;
}

}  // namespace coild::model
