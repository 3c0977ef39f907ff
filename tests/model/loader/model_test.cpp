#include "model/loader/model.h"

#include <map>

#include "model/architectures/architecture.h"
#include "tests/catch.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/model/edits.h"

namespace coild::tests {
namespace {

model::Model open_with_config(const TemporaryFolder& folder, std::string_view patch) {
    write_tiny_model(folder.path(), {.width = 8, .heads = 2, .inner = 32});
    patch_json(folder.path() / "config.json", patch);
    return model::open_model(folder.path());
}

}  // namespace

TEST_CASE("A GPT-2 folder opens with or without a prefix, shards and a separate head") {
    const bool prefixed = GENERATE(false, true);
    const bool tied = GENERATE(true, false);
    std::map<std::string, float> last_values;
    const TemporaryFolder folder;
    write_tiny_model(folder.path(), {.tied = tied,
                                     .prefixed = prefixed,
                                     .shards = tied ? 1U : 3U,
                                     .edit = [&](const std::string& name, std::span<float> values) {
                                         last_values[name] = values.back();
                                     }});
    const model::Model model = model::open_model(folder.path());
    const model::Graph& graph = model.graph;
    const model::op::Attend attention = graph.all<model::op::Attend>().at(1);
    const model::op::Linear down = graph.all<model::op::Linear>().at(7);
    CHECK(model.architecture == "gpt2");
    CHECK(std::vector{graph.layers(), graph.width(), attention.heads, attention.kv_heads,
                      attention.head_width, down.inputs, graph.context, graph.vocabulary()} ==
          std::vector<std::uint32_t>{2, 48, 3, 3, 16, 100, 96, 300});
    CHECK(graph.all<model::op::Norm>().at(0).epsilon == 1e-5F);
    CHECK(model.tokenizer.size() == tiny_tokenizer_size);

    const auto last_of = [&](const model::op::Linear& linear) {
        float value = 0;
        model.checkpoint.read(linear.weights, linear.inputs * linear.outputs - 1, {&value, 1});
        return value;
    };
    CHECK(last_of(graph.embedding().table) == last_values.at("wte.weight"));
    CHECK(last_of(down) == last_values.at("h.1.mlp.c_proj.weight"));
    REQUIRE(graph.is_tied() == tied);
    if (!tied) CHECK(last_of(graph.output()) == last_values.at("lm_head.weight"));
}

TEST_CASE("A model opens again from its files and checkpoint when its folder is gone") {
    const model::Model first = open_with_config(TemporaryFolder(), R"({"bos_token_id": 7})");
    const model::Model second = model::open_model("a pack", first.files, first.checkpoint);
    CHECK(second.generation.start_token == 7);
    CHECK(second.tokenizer.encode("x the") == std::vector<model::Token>{'x', 258});

    model::ModelFiles damaged = first.files;
    damaged["tokenizer.json"] = "{";
    CHECK_THROWS_WITH(model::open_model("a pack", damaged, first.checkpoint),
                      mentions("a pack/tokenizer.json is not valid JSON"));
}

TEST_CASE("Tied weights may be stored under the head's name") {
    const TemporaryFolder folder;
    write_tiny_model(folder.path(), {.tied = false});
    std::string bytes = read_file(folder.path() / "model.safetensors");
    write_file(folder.path() / "model.safetensors", bytes.replace(bytes.find("wte"), 3, "xyz"));
    patch_json(folder.path() / "config.json", R"({"tie_word_embeddings": true})");
    CHECK(model::open_model(folder.path()).graph.embedding().table.weights == "lm_head.weight");
}

TEST_CASE("The attention scale follows both of its options") {
    const auto [patch, first, second] = GENERATE(table<std::string, float, float>({
        {"{}", 0.5F, 0.5F},
        {R"({"scale_attn_weights": false})", 1.0F, 1.0F},
        {R"({"scale_attn_by_inverse_layer_idx": true})", 0.5F, 0.25F},
        {R"({"scale_attn_weights": false, "scale_attn_by_inverse_layer_idx": true})", 1.0F, 0.5F},
    }));
    const auto layers = open_with_config(TemporaryFolder(), patch).graph.all<model::op::Attend>();
    CHECK(layers[0].scale == first);
    CHECK(layers[1].scale == second);
}

TEST_CASE("Options that change nothing, and other names for options, are accepted") {
    const char* patch = GENERATE(
        R"({"n_inner": null, "architectures": null, "activation_function": "gelu_pytorch_tanh"})",
        R"({"pruned_heads": {}, "add_cross_attention": false, "reorder_and_upcast_attn": true})",
        R"({"n_embd": null, "hidden_size": 8, "n_head": null, "num_attention_heads": 2})");
    CHECK(open_with_config(TemporaryFolder(), patch).graph.all<model::op::Linear>()[2].outputs ==
          32);
}

TEST_CASE("A config that coild cannot serve is refused by name") {
    const auto [patch, message] = GENERATE(table<std::string, std::string>({
        {R"({"model_type": "mamba"})", R"(model_type is "mamba")"},
        {R"({"model_type": null})", "model_type is missing"},
        {R"({"architectures": ["GPT2ForTokenClassification"]})", "GPT2ForTokenClassification"},
        {R"({"activation_function": "gelu"})", R"(activation_function is "gelu")"},
        {R"({"add_cross_attention": true})", "add_cross_attention is true"},
        {R"({"pruned_heads": {"0": [1]}})", "pruned_heads is"},
        {R"({"quantization_config": {"bits": 4}})", "quantization_config is"},
        {R"({"auto_map": {"AutoModel": "own.Model"}})", "auto_map is"},
        {R"({"n_head": 0})", "n_head is 0"},
        {R"({"n_head": 3})", "must divide the width, 8"},
        {R"({"n_embd": 1026})", "513 wide, and the limit is 512"},
        {R"({"n_layer": "2"})", R"(n_layer is "2")"},
        {R"({"n_layer": 4294967298})", "from 1 to 1,024"},
        {R"({"layer_norm_epsilon": -1})", "layer_norm_epsilon is -1"},
        {R"({"n_layer": 1})", "the weights have more than 1 layers"},
        {R"({"n_layer": 3})", "no tensor h.2."},
        {R"({"n_inner": 33})", "c_fc.bias has the shape [32] but config.json makes it [33]"},
        {R"({"tie_word_embeddings": false})", "no tensor lm_head.weight"},
        {R"({"eos_token_id": 300})", "eos_token_id is 300; the model has only 300 tokens"},
    }));
    CHECK_THROWS_WITH(open_with_config(TemporaryFolder(), patch), mentions(message));
}

TEST_CASE("An option of a family that coild does not implement is refused by name") {
    const auto [family, patch, message] = GENERATE(table<std::string, std::string, std::string>({
        {"llama", R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor is 0.5"},
        {"llama", R"({"rope_scaling": {"type": "dynamic"}})", R"(type is "dynamic")"},
        {"qwen2", R"({"use_sliding_window": true})", "use_sliding_window is true"},
        {"qwen3_moe", R"({"norm_topk_prob": false})", "norm_topk_prob is false"},
        {"qwen3_moe", R"({"num_local_experts": 4})", "but config.json makes it [4, "},
        {"phi3", R"({"partial_rotary_factor": 0.2})", "that turns 3 elements"},
        {"phi3", R"({"rope_scaling": {"type": "su", "short_factor": [1]}})", "must have 4 numbers"},
        {"phi3", R"({"auto_map": {"AutoModelForCausalLM": "own.Model"}})", "auto_map is"},
        {"gpt_oss", R"({"swiglu_alpha": 1})", "swiglu_alpha is 1"},
        {"gpt_oss", R"({"rope_parameters": null})", "rope_parameters is missing"},
        {"gpt_oss", R"({"quantization_config": {"quant_method": "awq"}})",
         "quantization_config is"},
        {"gemma3_text", R"({"final_logit_softcapping": 30})", "final_logit_softcapping is 30"},
        {"gemma3_text", R"({"use_bidirectional_attention": true})", "attention is true"},
        {"gemma3_text", R"({"layer_types": ["full_attention"]})", "a type for each layer"},
        {"gemma3_text", R"({"model_type": "gemma3"})", "text_config is missing"},
    }));
    const TemporaryFolder folder;
    write_tiny_model(folder.path(), {.architecture = family});
    patch_json(folder.path() / "config.json", patch);
    CHECK_THROWS_WITH(model::open_model(folder.path()), mentions(message));
}

TEST_CASE("Mistral has a window of 4,096 unless its config gives another or null") {
    const auto [key, window] = GENERATE(table<std::string, std::uint32_t>(
        {{"", 4096}, {R"("sliding_window": 7,)", 7}, {R"("sliding_window": null,)", 0}}));
    const model::JsonFile config("{" + key + R"("model_type": "mistral"})", "config.json");
    const model::Graph graph = model::read_graph(config.root(), model::Checkpoint::empty());
    CHECK(graph.all<model::op::Attend>().back().window == window);
}

TEST_CASE("Gemma's token for images needs no row in the embedding") {
    const TemporaryFolder folder;
    write_tiny_model(folder.path(),
                     {.vocabulary = tiny_tokenizer_size, .architecture = "gemma3_text"});
    patch_json(folder.path() / "tokenizer.json",
               R"({"added_tokens": [{"content": "<image_soft_token>"}]})");
    CHECK(model::open_model(folder.path()).tokenizer.size() == tiny_tokenizer_size);
}

TEST_CASE("A folder with a part missing or too small says which") {
    const TemporaryFolder folder;
    CHECK_THROWS_WITH(model::open_model(folder.path()), mentions("has no config.json"));
    write_tiny_model(folder.path(), {.vocabulary = tiny_tokenizer_size - 1});
    CHECK_THROWS_WITH(model::open_model(folder.path()), mentions("the tokenizer has 270 tokens"));
    remove(folder.path() / "tokenizer.json");
    CHECK_THROWS_WITH(model::open_model(folder.path()), mentions("has no tokenizer"));
}

TEST_CASE("generation_config.json gives defaults and overrides the config's tokens") {
    const TemporaryFolder folder;
    CHECK_FALSE(open_with_config(folder, "{}").generation.temperature);

    const auto path = folder.path() / "generation_config.json";
    write_file(path, R"({"eos_token_id": [10, 269], "temperature": 0.5, "top_k": 20, "top_p": 0.75,
                         "min_p": 0.125, "repetition_penalty": 2})");
    const model::GenerationConfig generation =
        open_with_config(folder, R"({"bos_token_id": 7})").generation;
    CHECK(generation.start_token == 7);
    CHECK(generation.end_tokens == std::vector<model::Token>{10, 269});
    CHECK(generation.temperature == 0.5);
    CHECK(generation.top_k == 20);
    CHECK(generation.top_p == 0.75);
    CHECK(generation.min_p == 0.125);
    CHECK(generation.repetition_penalty == 2);

    write_file(path, R"({"do_sample": false, "temperature": 0.5, "num_beams": 4, "typical_p": 1.0,
                         "suppress_tokens": [1], "bad_words_ids": []})");
    const model::Model greedy = model::open_model(folder.path());
    CHECK(greedy.generation.temperature == 0);
    CHECK_THAT(greedy.warnings.at(0), mentions("sets num_beams, suppress_tokens, which"));

    write_file(path, R"({"top_p": 1.5})");
    CHECK_THROWS_WITH(model::open_model(folder.path()), mentions("top_p is 1.5"));
}

TEST_CASE("A small vocabulary whose config kept GPT-2's ids uses its own end-of-text token") {
    const model::GenerationConfig generation =
        open_with_config(TemporaryFolder(), R"({"bos_token_id": null, "eos_token_id": 50256})")
            .generation;
    CHECK(generation.start_token == tiny_end_token);
    CHECK(generation.end_tokens == std::vector{tiny_end_token});
}

}  // namespace coild::tests
