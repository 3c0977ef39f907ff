// Checks that every architecture makes on its config.json.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

#include "model/graph/builder.h"
#include "model/io/error.h"
#include "model/io/json_file.h"
#include "model/tokenizer/token.h"

namespace coild::model {

/// The largest sizes that a model may ask for.
namespace most {
inline constexpr std::uint32_t layers = 1024;
inline constexpr std::uint32_t width = 32768;
inline constexpr std::uint32_t heads = 1024;
inline constexpr std::uint32_t head_width = 512;
inline constexpr std::uint32_t inner = 131072;
inline constexpr std::uint32_t experts = 1024;
inline constexpr std::uint32_t taps = 5;
inline constexpr std::uint32_t context = 1 << 20;
inline constexpr std::uint32_t vocabulary = max_vocabulary;
}  // namespace most

inline void require_one_of(JsonValue value, std::initializer_list<std::string_view> names) {
    if (!value || std::ranges::count(names, value.text()) > 0) return;
    std::string list;
    for (const std::string_view name : names) list.append(list.empty() ? "" : ", ").append(name);
    value.refuse("coild implements only " + list);
}

inline std::uint32_t read_length(JsonValue value, std::uint32_t if_left_out, std::uint32_t max) {
    return value ? static_cast<std::uint32_t>(value.integer(1, max)) : if_left_out;
}

inline float read_epsilon(JsonValue value, float if_left_out) {
    return value ? static_cast<float>(value.number(0, 1)) : if_left_out;
}

/// A list of layers' numbers, which may be left out.
inline std::set<std::size_t> read_layer_numbers(JsonValue list) {
    std::set<std::size_t> numbers;
    if (!list) return numbers;
    for (const JsonValue& number : list.items()) numbers.insert(number.integer(0, most::layers));
    return numbers;
}

/// Refuses `option` if the weights go on after `count` layers. `part` is a module that each has.
inline void require_no_more_layers(JsonValue option, const Checkpoint& checkpoint,
                                   const Scope& layers, std::size_t count, const char* part) {
    if (checkpoint.contains((layers / std::to_string(count) / part).weight()))
        option.refuse(fmt::format("the weights have more than {} layers", count));
}

/// Refuses an `auto_map` unless it names `known_class`, which is remote code that has since become
/// part of `transformers`.
inline void require_no_custom_code(JsonValue map, std::string_view known_class) {
    if (!map || map.members().empty()) return;
    const JsonValue name = map["AutoModelForCausalLM"];
    if (!name || known_class.empty()) map.refuse(not_implemented);
    // A fine-tuned model may put the original's repository and "--" in front.
    if (!("--" + name.text()).ends_with("--" + std::string(known_class)))
        map.refuse(not_implemented);
}

/// Options that are refused in general, but that one family's published configs have.
struct OwnOptions {
    std::string_view mapped_class;  ///< In `auto_map`.
    std::string_view quant_method;  ///< In `quantization_config`.
};

/// Refuses all that makes a model something other than a plain instance of one of these classes.
inline void require_plain_model(JsonValue config, std::initializer_list<std::string_view> classes,
                                const OwnOptions& own = {}) {
    if (const JsonValue names = config["architectures"]) {
        for (const JsonValue& name : names.items()) require_one_of(name, classes);
    }
    for (const char* key : {"add_cross_attention", "is_encoder_decoder"}) {
        if (config[key].flag(false)) config[key].refuse(not_implemented);
    }
    require_no_custom_code(config["auto_map"], own.mapped_class);
    if (!config["pruned_heads"].is_off()) config["pruned_heads"].refuse(not_implemented);
    if (const JsonValue quantization = config["quantization_config"]; !quantization.is_off()) {
        const JsonValue method = quantization["quant_method"];
        if (own.quant_method.empty() || !method || method.text() != own.quant_method)
            quantization.refuse(not_implemented);
    }
    if (!config["is_causal"].flag(true)) config["is_causal"].refuse(not_implemented);
}

}  // namespace coild::model
