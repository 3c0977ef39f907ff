#include "daemon/protocols/http/generation_fields.h"

#include <nlohmann/json.hpp>

#include "daemon/protocols/http/body.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "daemon/service/chat.h"

namespace coild::daemon::http {
namespace {

/// The same field, with other spellings of its values turned into its own first.
Field tolerant(Field field, Json (*respell)(const Json&)) {
    field.assign = [assign = std::move(field.assign), respell](const Json& value) {
        assign(respell(value));
    };
    return field;
}

Json without_empty_strings(const Json& value) {
    Json::array_t list = value.is_array() ? value.get<Json::array_t>() : Json::array_t{value};
    std::erase(list, "");
    return list;
}

/// llama.cpp takes pairs, in which false bans a token.
Json biases_as_object(const Json& value) {
    if (!value.is_array() || value.size() > kernels::max_logit_biases) return value;
    Json biases = Json::object();
    for (const Json& pair : value) {
        if (!pair.is_array() || pair.size() != 2 || !pair[0].is_number_integer()) reject(pair);
        biases[pair[0].dump()] = pair[1] == false ? Json(-100) : pair[1];
    }
    return biases;
}

Field repeat_window_field(GenerateRequest& request) {
    return handled("repeat_last_n",
                   "-1 or 0 beside a repetition penalty, which looks at all tokens",
                   "llama.cpp's window for its penalty", [&request](const Json& value) {
                       if (value == 0) request.repetition_penalty = 1;
                       if (value != -1 && request.repetition_penalty.value_or(1) != 1)
                           reject(value);
                   });
}

Fields refused_fields() {
    const auto unless_false = [](std::string_view name) { return unsupported(name, "[false]"); };
    const auto unless_zero = [](std::string_view name) { return unsupported(name, "[0]"); };
    const auto unless_one = [](std::string_view name) { return unsupported(name, "[1]"); };
    const auto unless_empty = [](std::string_view name) {
        return unsupported(name, R"([[],{},""])");
    };
    return {// vLLM's
            unless_false("use_beam_search"), unless_one("length_penalty"),
            unless_false("include_stop_str_in_output"), unsupported("prompt_logprobs"),
            unless_empty("logprob_token_ids"), unless_empty("allowed_token_ids"),
            unless_empty("logits_processors"), unless_false("return_token_ids"),
            unless_false("return_tokens_as_token_ids"), unless_empty("vllm_xargs"),
            unsupported("prompt_embeds"), unsupported("repetition_detection"),
            unsupported("guided_whitespace_pattern"), unsupported("truncation_side", R"(["left"])"),
            // llama.cpp's and Ollama's
            unless_empty("lora"), unless_one("typical_p"), unless_one("tfs_z"),
            unsupported("top_n_sigma", "[-1,0]"), unless_zero("mirostat"),
            unless_zero("xtc_probability"), unless_zero("dry_multiplier"),
            unless_zero("dynatemp_range"), unsupported("adaptive_target", "[-1]"),
            unless_empty("samplers"), unsupported("min_keep", "[0,1]"), unless_zero("n_probs"),
            unless_false("post_sampling_probs"), unless_zero("n_indent"),
            unsupported("t_max_predict_ms", "[-1,0]"), unless_false("grammar_lazy"),
            unless_empty("grammar_triggers")};
}

}  // namespace

Field max_tokens_field(std::string_view name, GenerateRequest& request, std::string_view help) {
    const auto count = types::integer(-2);
    const auto read = [count](const Json& value) {
        const std::int64_t given = count.read(value);
        return given < 0 ? types::max_count : given;
    };
    return field(name, request.max_tokens,
                 Type<std::int64_t>{types::integer(0).expects + ", or -1 for no limit",
                                    count.notation, read, count.schema},
                 help);
}

Field thinking_field(GenerateRequest& request, const Fields& options) {
    const auto names = types::one_of({"enabled", "adaptive", "disabled"});
    const Field type =
        handled("type", names.expects, "",
                [names, &effort = request.conversation.reasoning_effort](const Json& value) {
                    if (names.read(value) == "disabled")
                        effort = "none";
                    else if (effort.empty())
                        effort = "medium";
                });
    return nested(
        "thinking",
        {required(type), renamed(pick(options, "thinking_token_budget"), "budget_tokens")},
        "Whether the model thinks, and for how many tokens");
}

Fields generation_fields(GenerateRequest& request, const Fields& options) {
    return Fields{max_tokens_field("n_predict", request, "llama.cpp's name for max_tokens"),
                  max_tokens_field("max_tokens", request, pick(options, "max_tokens").help),
                  renamed(pick(options, "repetition_penalty"), "repeat_penalty"),
                  renamed(pick(options, "stop_tokens"), "stop_token_ids"),
                  tolerant(pick(options, "stop"), without_empty_strings),
                  tolerant(pick(options, "logit_bias"), biases_as_object)} +
           pick_all(options, {"min_tokens", "temperature", "top_k", "top_p", "min_p", "seed",
                              "repetition_penalty", "presence_penalty", "frequency_penalty",
                              "bad_words", "stop_tokens", "ignore_eos", "skip_special_tokens",
                              "truncate_prompt_tokens", "cache_salt", "timeout_ms"}) +
           Fields{repeat_window_field(request)} + fields_of(request.constraint) +
           peer_fields_of(request.constraint) + refused_fields();
}

Fields conversation_fields(GenerateRequest& request, const Fields& options) {
    const Field budget = pick(options, "thinking_token_budget");
    const auto budget_as = [&](std::string_view name) {
        return translated(name, budget, budget.expects + ", or -1 for no limit",
                          [](const Json& value) { return value == -1 ? Json() : value; });
    };
    return omit(fields_of(request.conversation), {"messages"}) +
           Fields{budget_as("thinking_budget_tokens"),
                  budget_as("reasoning_budget_tokens"),
                  budget_as("thinking_token_budget"),
                  unsupported("chat_template"),
                  unsupported("add_special_tokens", "[false]"),
                  unsupported("reasoning_format", R"(["auto","deepseek"])"),
                  unsupported("reasoning_budget_message", R"([""])")};
}

}  // namespace coild::daemon::http
