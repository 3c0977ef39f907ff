#include "pipe/check/sample_models.h"

#include <xxhash.h>

#include <nlohmann/json.hpp>

#include "model/constraint/constraint.h"
#include "model/graph/builder.h"
#include "model/tokenizer/byte_level.h"

namespace coild::pipe {
namespace {

using model::GraphBuilder;
using model::Scope;
using model::Value;

// The vocabulary is two work items of a GPU's softmax, and the context two ranges of attention.
constexpr std::uint32_t width = 256, inner = 512, head_width = 64, context = 320;
constexpr std::uint32_t vocabulary = 8300, tokens = 2304;
constexpr float epsilon = 1e-5F;

/// Evenly spread between -1 and 1.
float noise(const std::string& name, std::uint64_t index) {
    const std::uint64_t hash = XXH3_64bits_withSeed(name.data(), name.size(), index);
    return static_cast<float>(hash >> 40) * 0x1p-23F - 1;
}

class MadeUpTensors : public model::TensorSource {
public:
    bool contains(const std::string& /*name*/) const override { return true; }
    model::TensorInfo info(const std::string& /*name*/) const override {
        return {&model::format_named("f32")};
    }
    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override {
        const float mean = name.ends_with("norm.weight") ? 1 : 0;
        for (float& value : out) value = mean + noise(name, first++) / 16;
    }
};

/// Every byte, and then pairs of letters and digits.
model::Tokenizer made_up_tokenizer() {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKL0123456789";
    nlohmann::json ids;
    for (std::uint32_t id = 0; id < tokens; id++) {
        const std::uint32_t pair = id - 256;
        ids[id < 256
                ? model::byte_to_character(static_cast<std::uint8_t>(id))
                : std::string{letters[pair / letters.size()], letters[pair % letters.size()]}] = id;
    }
    return {"the sample model", {{"vocab.json", ids.dump()}, {"merges.txt", ""}}};
}

/// A matrix's scope ends in its format.
std::string format_in(const std::string& tensor) {
    const std::string scope = tensor.substr(0, tensor.rfind('.'));
    return scope.substr(scope.rfind('.') + 1);
}

struct Formats {
    const char *queries, *values, *out, *up, *down;
};

Value attention(GraphBuilder& g, Value x, const Scope& layer, const Formats& formats,
                std::uint32_t window) {
    model::op::Rotate rotary{{1}};
    while (rotary.turned() < head_width)
        rotary.frequencies.push_back(rotary.frequencies.back() * 0.75F);
    const Value h = g.rms_norm(x, layer / "norm", epsilon);
    const auto turned = [&](const char* name, std::uint32_t size) {
        const Value heads = g.linear(h, layer / name / formats.queries, size);
        return g.rotate(g.rms_norm(heads, layer / name / "norm", epsilon, head_width), rotary);
    };
    const Value q = turned("q", width), k = turned("k", width / 2);
    const Value v = g.linear(h, layer / "v" / formats.values, width / 2);
    const Value mixed = g.attend(q, k, v, head_width, 0.25F, window, layer / "sinks");
    return x + g.linear(mixed, layer / "out" / formats.out, width);
}

Value dense_layer(GraphBuilder& g, Value x, const Scope& layer, const Formats& formats) {
    x = attention(g, x, layer, formats, 0);
    const Value h = g.rms_norm(x, layer / "second_norm", epsilon);
    const Value gate = g.silu(g.linear(h, layer / "gate" / formats.up, inner));
    const Value gated = gate * g.linear(h, layer / "up" / formats.up, inner);
    return x + g.linear(gated, layer / "down" / formats.down, width);
}

Value windowed_experts(GraphBuilder& g, Value x, const Scope& layer, const Formats& formats) {
    x = attention(g, x, layer, formats, 70);
    const Value h = g.rms_norm(x, layer / "second_norm", epsilon);
    const Value routes = g.route(g.linear(h, layer / "router.f32", 4, {.precise = true}), 4);
    return x +
           g.experts(h, routes, layer / "up" / formats.up, layer / "down" / formats.down, width);
}

Value recurrent_layer(GraphBuilder& g, Value x, const Scope& layer) {
    const Value h = g.layer_norm(x, layer / "norm", epsilon);
    const Value all = g.linear(h, layer / "in.bf16", 2 * width + 4, {.bias = true});
    const Value qkv = g.convolve(all.slice(0, 2 * width), layer / "filter", 4, true);
    const Value mixed =
        g.delta_rule(qkv, all.slice(2 * width, 2), all.slice(2 * width + 2, 2),
                     {(layer / "rates").name, (layer / "times").name, 2, 64, 2, 128});
    const Value normed = g.rms_norm(mixed, layer / "head_norm", 1e-3F, 128);
    const Value gated = normed * g.activate(h, model::op::Activation::sigmoid);
    return x + g.gelu_tanh(g.linear(gated, layer / "out.f16", width));
}

template <typename Layers>
Source make_source(const char* table, const char* kv_type, const Layers& layers) {
    GraphBuilder g(model::Checkpoint::empty(), context);
    const Value x = g.embed(Scope{"table"} / table, vocabulary, width) * 16;
    const Value hidden =
        g.rms_norm(layers(g, x, Scope{"layers"}.layers(2)), {"final_norm"}, epsilon);
    Source source({.graph = g.finish(g.output_head(hidden, true) * 0.5F),
                   .checkpoint = model::Checkpoint(std::make_shared<MadeUpTensors>()),
                   .tokenizer = made_up_tokenizer(),
                   .origin = "the sample model"});
    source.presets.kv_type = kv_type;
    model::WeightFormats& formats = source.presets.weights.emplace();
    for (const model::op::Linear& matrix : source.model.graph.matrices())
        formats.of_tensor[matrix.weights] = &model::format_named(format_in(matrix.weights));
    formats.usual = &model::format_named(table);
    return source;
}

void add_adapter(Source& source, const std::string& matrix) {
    model::LoraPair pair{.rank = 6, .scale = 2};
    for (std::size_t i = 0; i < pair.rank * width; i++) {
        pair.a.push_back(noise("a", i) / 16);
        pair.b.push_back(noise("b", i) / 16);
    }
    source.adapters.push_back(
        std::make_shared<const model::Adapter>(model::Adapter{{matrix, pair}}));
}

Task sampling_task(std::uint32_t prompt_tokens, std::uint32_t new_tokens) {
    Task task{.max_tokens = new_tokens, .sampling = {.seed = prompt_tokens}, .top_logprobs = 2};
    for (std::uint32_t i = 0; i < prompt_tokens; i++)
        task.prompt.push_back(static_cast<Token>((i * i * 31 + prompt_tokens * 101) % tokens));
    return task;
}

std::vector<SampleRun> runs_for(const Source& source) {
    Task long_one = sampling_task(290, 6);
    long_one.score_from = 250;
    std::vector<Task> crowd;
    for (std::uint32_t i = 1; i <= 11; i++) crowd.push_back(sampling_task(i, 4));
    crowd[0].sampling.temperature = 0;
    crowd[1].sampling.top_k = 40;
    crowd[2].sampling.top_p = 0.3F;
    crowd[3].sampling.repetition_penalty = 1.3F;
    const model::Constraint digits{{{{model::ConstraintPart::Kind::regex, "[0-9]{20}"}}}};
    crowd[4].automaton = std::make_shared<const model::Automaton>(compile(digits));
    crowd[5] = {.prompt = crowd[5].prompt, .pooling = Pooling{Pooling::mean}};
    crowd[6].adapter = static_cast<std::uint32_t>(source.adapters.size());
    Task few = sampling_task(7, 1);
    few.adapter = crowd[6].adapter;
    return {{"a long prompt", {long_one}}, {"a batch", crowd}, {"a few rows", {few}}};
}

}  // namespace

EngineOptions SampleModel::options_from(const EngineOptions& given) {
    return {.device = given.device,
            .device_split = given.device_split,
            .threads = given.threads,
            .storage = given.storage,
            .kernels = given.kernels,
            .max_tasks = 12,
            .cache_folder = given.cache_folder,
            .tuning = given.tuning};
}

std::vector<SampleModel> sample_models() {
    using Layers = const std::vector<Scope>&;
    std::vector<SampleModel> models;
    models.push_back(
        {"floats", make_source("f32", "f32", [](GraphBuilder& g, Value x, Layers layers) {
             x = dense_layer(g, x, layers[0], {"f16", "f16", "bf16", "f32", "f16"});
             return recurrent_layer(g, x, layers[1]);
         })});
    add_adapter(models.back().source, "layers.0.out.bf16.weight");
    models.push_back(
        {"blocks", make_source("q8", "f16", [](GraphBuilder& g, Value x, Layers layers) {
             x = dense_layer(g, x, layers[0], {"q4", "q4", "q6", "q5_0", "q4_1"});
             return windowed_experts(g, x, layers[1], {"q5_1", "q5_1", "iq4_nl", "mxfp4", "mxfp4"});
         })});
    models.push_back(
        {"superblocks", make_source("q6_k", "q8", [](GraphBuilder& g, Value x, Layers layers) {
             x = dense_layer(g, x, layers[0], {"q4_k", "q6_k", "q2_k", "q4_k", "q5_k"});
             return dense_layer(g, x, layers[1], {"q3_k", "q3_k", "q4_k", "iq4_xs", "q6_k"});
         })});
    for (SampleModel& sample : models) sample.runs = runs_for(sample.source);
    return models;
}

}  // namespace coild::pipe
