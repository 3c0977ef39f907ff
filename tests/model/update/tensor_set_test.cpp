// The adapters come from scripts/reference/adapter_cases.py, which describes their form.
#include "model/update/tensor_set.h"

#include <cmath>
#include <numeric>

#include "model/loader/model.h"
#include "tests/catch.h"
#include "tests/fixtures/safetensors_writer.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/model/cases.h"
#include "tests/model/edits.h"
#include "tests/model/gguf/gguf_writer.h"

namespace coild::tests {
namespace {

using Names = std::set<std::string>;
using Lengths = std::vector<std::uint64_t>;

std::size_t element_count(const Lengths& shape) {
    return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

NamedTensor filled(const std::string& name, const Lengths& shape, float value) {
    return {name, shape, std::vector(element_count(shape), value)};
}

/// Reads in pieces that fit no row.
std::vector<float> all_of(const model::Checkpoint& tensors, const std::string& name) {
    std::vector<float> values(element_count(tensors.info(name).shape));
    for (std::size_t at = 0; at < values.size(); at += 5) {
        tensors.read(name, at,
                     std::span(values).subspan(at, std::min<std::size_t>(5, values.size() - at)));
    }
    return values;
}

Lengths lengths_of(model::JsonValue shape) {
    const std::vector<model::Token> lengths = tokens_of(shape);
    return {lengths.begin(), lengths.end()};
}

std::vector<NamedTensor> tensors_of(model::JsonValue object) {
    std::vector<NamedTensor> tensors;
    for (const auto& [name, tensor] : object.members()) {
        tensors.push_back({std::string(name), lengths_of(tensor["shape"])});
        for (const model::JsonValue& value : tensor["values"].items()) {
            tensors.back().values.push_back(static_cast<float>(value.number(-1e9, 1e9)));
        }
    }
    return tensors;
}

struct RevisionFixture {
    std::filesystem::path model_folder(const char* name, TinyModel tiny = {}) const {
        tiny.width = 4;
        tiny.heads = 2;
        tiny.inner = 6;
        write_tiny_model(folder.path() / name, tiny);
        return folder.path() / name;
    }

    std::filesystem::path file(const std::vector<NamedTensor>& tensors,
                               const std::string& name = "some.safetensors") const {
        remove(folder.path() / name);  // A revision may still be reading the earlier one.
        write_file(folder.path() / name, safetensors_bytes(tensors, Dtype::f32));
        return folder.path() / name;
    }

    /// It adds 2 to each of the module's weights.
    std::filesystem::path adapter(const std::string& module, std::string_view patch = "{}",
                                  std::uint64_t width = 4) const {
        const auto config = folder.path() / "adapter/adapter_config.json";
        write_file(config, R"({"peft_type": "LORA", "r": 1, "lora_alpha": 2})");
        patch_json(config, patch);
        const std::string stem = "base_model.model.transformer." + module;
        return file({filled(stem + ".lora_A.weight", {1, width}, 1),
                     filled(stem + ".lora_B.weight", {width, 1}, 1)},
                    "adapter/adapter_model.safetensors")
            .parent_path();
    }

    TemporaryFolder folder;
    model::Model served = model::open_model(model_folder("base"));
    model::TensorSet base{served};
    const std::string first = "h.0.attn.c_proj.weight", second = "h.1.attn.c_proj.weight";
};

/// Like a quantised pack, it describes its tensors and does not have their values.
struct Hollow final : model::TensorSource {
    explicit Hollow(model::Checkpoint from) : described(std::move(from)) {}
    bool contains(const std::string& name) const override { return described.contains(name); }
    model::TensorInfo info(const std::string& name) const override { return described.info(name); }
    void read(const std::string& /*name*/, std::uint64_t /*first*/,
              std::span<float> /*out*/) const override {
        throw std::runtime_error("It is not here.");
    }
    model::Checkpoint described;
};

}  // namespace

TEST_CASE_METHOD(RevisionFixture, "A merged adapter agrees with peft's", "[reference]") {
    std::ifstream cases = open_cases("update/adapter_cases.jsonl");
    int number = 0;
    for (std::string text; std::getline(cases, text);) {
        const model::JsonFile line(text, "Line " + std::to_string(++number));
        std::vector<NamedTensor> weights;
        for (const auto& [name, shape] : line["shapes"].members()) {
            weights.push_back(filled(std::string(name), lengths_of(shape), 0));
            int i = 0;
            for (float& value : weights.back().values)
                value = static_cast<float>(i++ * 7 % 23 - 11) / 16;
        }
        file(weights, "base/model.safetensors");
        write_file(folder.path() / "base/config.json", line["config"].text());
        file(tensors_of(line["adapter"]), "adapter/adapter_model.safetensors");
        write_file(folder.path() / "adapter/adapter_config.json", line["adapter_config"].text());

        const model::TensorSet merged = model::TensorSet(model::open_model(folder.path() / "base"))
                                            .with(folder.path() / "adapter");
        Names changed;
        for (const NamedTensor& wanted : tensors_of(line["merged"])) {
            INFO("line " << number << ", " << wanted.name);
            changed.insert(wanted.name);
            CHECK_THAT(all_of(merged.tensors(), wanted.name),
                       Catch::Matchers::Approx(wanted.values).margin(2e-6));
        }
        CHECK(merged.touched() == changed);
    }
    CHECK(number == 3);
}

TEST_CASE_METHOD(RevisionFixture,
                 "A whole checkpoint replaces every tensor, however it names them") {
    const auto other =
        model_folder("other", {.seed = 2, .prefixed = true, .shards = GENERATE(1U, 2U)});
    const std::vector<float> wanted = all_of(model::Checkpoint(other), "transformer." + first);
    if (GENERATE(false, true)) remove(other / "config.json");
    const model::TensorSet next =
        base.with(adapter("h.0.attn.c_proj"))
            .with(exists(other / "model.safetensors") ? other / "model.safetensors" : other);
    CHECK(next.touched().size() == 2 * 12 + 4);
    CHECK(all_of(next.tensors(), first) == wanted);
    CHECK(all_of(base.tensors(), first) != wanted);
}

TEST_CASE_METHOD(RevisionFixture,
                 "Named tensors add up, and an adapter replaces the one before it") {
    const model::TensorSet named = base.with(file({filled("transformer." + first, {4, 4}, 1)}))
                                       .with(file({filled(second, {4, 4}, 5)}));
    CHECK(named.touched() == Names{second});

    const model::TensorSet twice =
        named.with(adapter("h.0.attn.c_proj")).with(adapter("h.0.attn.c_proj"));
    CHECK(all_of(twice.tensors(), first) == std::vector<float>(16, 3));

    const model::TensorSet moved = twice.with(adapter("h.1.attn.c_proj"));
    CHECK(moved.touched() == Names{first, second});
    CHECK(all_of(moved.tensors(), first) == std::vector<float>(16, 1));
    CHECK(all_of(moved.tensors(), second) == std::vector<float>(16, 7));
    CHECK(all_of(moved.with(file({filled(second, {4, 4}, 9)})).tensors(), second) ==
          std::vector<float>(16, 9));
    CHECK(moved.with(file({filled("lm_head.weight", {300, 4}, 0)})).touched() ==
          Names{"wte.weight"});
}

TEST_CASE_METHOD(RevisionFixture, "A chain of revisions keeps only the files that it reads") {
    const auto open_files = [] {
        const std::filesystem::directory_iterator descriptors("/proc/self/fd");
        return std::distance(begin(descriptors), end(descriptors));
    };
    const auto before = open_files();
    model::TensorSet latest = base;
    for (int i = 0; i < 20; ++i)
        latest = latest.with(file({filled(first, {4, 4}, 0)})).with(adapter("h.1.attn.c_proj"));
    CHECK(open_files() == before + 1);
}

TEST_CASE_METHOD(RevisionFixture,
                 "A GGUF model takes tensors and adapters as transformers lays them out") {
    GgufDraft draft = gguf_draft("gpt2", 32);
    draft.tensors["blk.0.attn_output.weight"] = {
        {32, 32}, 8, std::string(std::size_t{32} * 34, '\0')};
    write_file(folder.path() / "m.gguf", draft.bytes());
    const model::TensorSet quantised(model::open_model(folder.path() / "m.gguf"));
    CHECK_THROWS_WITH(quantised.with(adapter("h.0.attn.c_proj", "{}", 32)),
                      mentions("It is quantised"));

    NamedTensor up = filled("h.0.mlp.c_fc.weight", {32, 2}, 0);
    std::vector<float> wanted(64);
    for (std::size_t i = 0; i < 64; ++i)
        up.values[i] = wanted[i % 2 * 32 + i / 2] = static_cast<float>(i);
    const model::TensorSet next = quantised.with(file({up}));
    CHECK(next.tensors().info(up.name).shape == Lengths{2, 32});
    CHECK(all_of(next.tensors(), up.name) == wanted);

    write_file(folder.path() / "whole.gguf", gguf_draft("gpt2", 32).bytes());
    const model::TensorSet whole = next.with(folder.path() / "whole.gguf");
    CHECK(all_of(whole.with(adapter("h.0.attn.c_proj", "{}", 32)).tensors(), first)[40] == 42);
}

TEST_CASE_METHOD(RevisionFixture,
                 "An adapter is refused until there are source weights to merge it into") {
    const model::TensorSet hollow(model::open_model(
        "a pack", served.files, model::Checkpoint(std::make_shared<Hollow>(served.checkpoint))));
    CHECK_THROWS_WITH(hollow.with(adapter("h.0.attn.c_proj")),
                      mentions("no unquantised source weights for " + first));
    CHECK(hollow.with(folder.path() / "base").with(adapter("h.0.attn.c_proj")).touched() ==
          Names{first});
}

TEST_CASE_METHOD(RevisionFixture,
                 "Weights that have been written over are not read as the old ones") {
    const auto weights = folder.path() / "base/model.safetensors";
    const auto before = last_write_time(weights);
    model_folder("base", {.seed = 2});
    last_write_time(weights, before + std::chrono::seconds(1));  // The clock may not have ticked.
    CHECK_THROWS_WITH(all_of(base.tensors(), first), mentions("has been written to"));
    CHECK_THROWS_WITH(base.with(adapter("h.0.attn.c_proj")), mentions("has been written to"));
    CHECK(base.with(weights).with(adapter("h.0.attn.c_proj")).touched() == Names{first});
}

TEST_CASE_METHOD(RevisionFixture, "An update that does not fit the model says why") {
    const auto refused = [&](const std::filesystem::path& path, const std::string& message) {
        CHECK_THROWS_WITH(base.with(path), mentions(message));
    };
    refused(folder.path() / "nothing", "does not exist");
    refused(file({}), "has no tensors");
    refused(file({filled("h.2.ln_1.bias", {4}, 0)}), "has h.2.ln_1.bias, but the model");
    refused(file({filled(first, {2, 8}, 0)}),
            "has the shape [2, 8], but the model being served needs [4, 4]");
    refused(file({filled("wte.weight", {300, 4}, 0), filled("lm_head.weight", {300, 4}, 1)}),
            "they are one tensor");
    refused(file({filled(first, {4, 4}, 0)}, "part/model.safetensors").parent_path(),
            "lacks h.0.attn.c_attn.bias");
    refused(model_folder("deeper", {.layers = 3}), "its number of layers is 3, not 2");
    refused(model_folder("untied", {.tied = false}), "its output head is separate, not tied");
    patch_json(model_folder("heads") / "config.json", R"({"n_head": 1})");
    refused(folder.path() / "heads/model.safetensors",
            "the value of heads in its attend %6 is 1, not 2");
    const auto cut = file({filled(first, {4, 4}, 0)});
    resize_file(cut, file_size(cut) - 1);
    refused(cut, "is cut short");
    refused(cut, "written to the end");

    const std::string module = "h.0.attn.c_proj";
    refused(adapter("wte"), "no linear layer");
    refused(adapter(module, R"({"r": 2})"), "needs [4, 2]");
    refused(adapter(module, R"({"peft_type": "IA3"})"), R"(peft_type is "IA3")");
    refused(adapter(module, R"({"use_dora": true})"), "use_dora is true");
    refused(adapter(module, R"({"bias": "all"})"), R"(bias is "all")");
    refused(adapter(module, R"({"modules_to_save": ["ln_f"]})"), "modules_to_save");
    refused(adapter(module, R"({"init_lora_weights": "pissa"})"), "pissa");
    refused(adapter(module, R"({"rank_pattern": {"c_proj": 0}})"), "rank_pattern.c_proj is 0");
    refused(adapter(module, R"({"rank_pattern": {"((.*)*)*\\d\\d": 2}})"), "match limit exceeded");
    adapter(module);
    refused(
        file({filled(module + ".lora_A.weight", {1, 4}, 0)}, "adapter/adapter_model.safetensors"),
        "the other half");
    refused(file({filled("wte.lora_embedding_A", {1, 4}, 0)}, "adapter/adapter_model.safetensors"),
            "wte.lora_embedding_A");
}

}  // namespace coild::tests
