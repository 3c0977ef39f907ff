// scripts/reference/check_gguf.py checks whole files from llama.cpp's own tools.
#include <cstring>
#include <functional>

#include "model/chat/chat_template.h"
#include "model/hub/hub.h"
#include "model/loader/model.h"
#include "model/update/tensor_set.h"
#include "model/weights/weight_formats.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/model/cases.h"
#include "tests/model/gguf/gguf_writer.h"

namespace coild::tests {
namespace {

model::Model open_gguf_bytes(std::string_view bytes) {
    const TemporaryFolder folder;
    write_file(folder.path() / "m.gguf", bytes);
    return model::open_model(model::locate(folder.path() / "m.gguf", "", {}));
}

std::vector<float> values_of(const model::Model& model, const std::string& name,
                             std::uint64_t first, std::size_t count) {
    std::vector<float> values(count);
    model.checkpoint.read(name, first, values);
    return values;
}

std::string from_hex(const std::string& hex) {
    std::string bytes;
    for (std::size_t at = 0; at < hex.size(); at += 2)
        bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
    return bytes;
}

}  // namespace

TEST_CASE("Each GGUF type reads as llama.cpp reads it, from any element on") {
    std::ifstream cases = open_cases("gguf/block_cases.jsonl");
    GgufDraft draft = gguf_draft("llama", 256);
    int types = 0;
    for (std::string text; std::getline(cases, text); ++types) {
        const model::JsonFile line(text, "A case");
        const std::string bytes = from_hex(line["values"].text());
        std::vector<float> wanted(bytes.size() / sizeof(float));
        std::memcpy(wanted.data(), bytes.data(), bytes.size());
        GgufDraft::Tensor& tensor = draft.tensors["blk.0.ffn_up.weight"];
        tensor = {tensor.shape, static_cast<std::uint32_t>(line["type"].integer(0, 99))};
        for (std::size_t i = 0; i < 512; i += wanted.size())
            tensor.data += from_hex(line["blocks"].text());

        INFO(line["name"].text());
        const model::Model model = open_gguf_bytes(draft.bytes());
        const std::string name = "model.layers.0.mlp.up_proj.weight";
        CHECK(values_of(model, name, 512 - wanted.size(), wanted.size()) == wanted);
        CHECK(values_of(model, name, 1, wanted.size() - 2) ==
              std::vector(wanted.begin() + 1, wanted.end() - 1));
        CHECK(model.warnings.empty());
        CHECK_THROWS_AS(values_of(model, name, 512, 1), std::out_of_range);
    }
    CHECK(types == 16);
}

TEST_CASE("Each matrix of a GGUF file keeps its own format, unless --weights gives one") {
    GgufDraft draft = gguf_draft("llama", 32);
    draft.tensors["blk.0.attn_q.weight"] = {{32, 32}, 2, std::string(std::size_t{32} * 18, 0)};
    draft.tensors["blk.0.attn_k.weight"] = {{32, 32}, 3, std::string(std::size_t{32} * 20, 0)};
    const model::Model model = open_gguf_bytes(draft.bytes());
    const auto formats_of = [&](std::string_view wanted) {
        const auto chosen = model::choose_formats(model.graph, model.checkpoint, wanted).of_tensor;
        std::vector<std::string_view> names;
        for (const std::string part : {"q", "k", "v"})
            names.push_back(chosen.at("model.layers.0.self_attn." + part + "_proj.weight")->name);
        names.push_back(chosen.at("model.embed_tokens.weight")->name);
        return names;
    };
    CHECK(formats_of("") == std::vector<std::string_view>{"q4", "q4_1", "f32", "f32"});
    CHECK(formats_of("q4") == std::vector<std::string_view>{"q4", "q4", "q4", "q6"});
}

TEST_CASE("The converter's interleaving of queries and keys is undone, for Llama alone") {
    const auto first_column = [](const char* architecture, const std::string& part) {
        const std::vector<float> values =
            values_of(open_gguf_bytes(gguf_draft(architecture).bytes()),
                      "model.layers.0.self_attn." + part + ".weight", 3, 61);
        std::vector<float> rows;
        for (std::size_t at = 0; at < values.size(); at += 8) rows.push_back((values[at] - 3) / 8);
        return rows;
    };
    const std::vector<float> in_order{0, 1, 2, 3, 4, 5, 6, 7}, undone{0, 2, 1, 3, 4, 6, 5, 7};
    CHECK(first_column("llama", "q_proj") == undone);
    CHECK(first_column("llama", "k_proj") == undone);
    CHECK(first_column("llama", "v_proj") == in_order);
    CHECK(first_column("qwen2", "q_proj") == in_order);
}

TEST_CASE("The blocks of a quantised tensor follow its rows") {
    GgufDraft draft = gguf_draft("llama", 32);
    GgufDraft::Tensor& tensor = draft.tensors["blk.0.attn_q.weight"] = {{32, 32}, 8};
    for (std::uint16_t row = 0; row < 32; ++row) {
        tensor.data += bytes_of(row) + std::string(32, 1);
    }
    const model::Model model = open_gguf_bytes(draft.bytes());
    const std::string name = "model.layers.0.self_attn.q_proj.weight";
    const model::QuantBlocks blocks = model.checkpoint.read_quants(name, 6, 3);
    std::vector<int> scales;
    for (model::Quants quants; scales.size() < 3; scales.push_back(quants.scale))
        blocks(scales.size(), quants);
    CHECK(model.checkpoint.info(name).format->name == "q8");
    CHECK(scales == std::vector{12, 14, 1});
}

TEST_CASE("A GGUF file's metadata becomes the graph, the tokenizer and the template") {
    GgufDraft draft = gguf_draft("llama");
    draft.set("llama.rope.freq_base", 100.0F);
    draft.tensors["rope_freqs.weight"] = {{2}, 0, bytes_of(1.0F) + bytes_of(4.0F)};
    draft.set("tokenizer.ggml.eos_token_id", 5U);
    draft.set("general.sampling.temp", 0.7F);
    draft.set("tokenizer.chat_template", "{{ bos_token + messages[0].content }}");
    const model::Model model = open_gguf_bytes(draft.bytes());
    CHECK(model.graph.all<model::op::Rotate>()[0].frequencies == std::vector{1.0F, 0.025F});
    CHECK(model.generation.end_tokens == std::vector{5});
    CHECK(model.generation.temperature == 0.7);
    CHECK(model.tokenizer.size() == 6);
    CHECK(model.tokenizer.encode_prompt("aa a\n") == std::vector{0, 1, 4, 3, 5});
    CHECK(model.tokenizer.decode(std::vector{3, 3}) == "a a");
    CHECK(model.tokenizer.bytes(3) == " a");
    CHECK(model::ChatTemplate(model).encode({{{"user", "a"}}}) == std::vector{0, 3});

    CHECK(model::open_model("again", model.files, model::TensorSet(model).tensors())
              .graph.all<model::op::Rotate>()[0]
              .frequencies == model.graph.all<model::op::Rotate>()[0].frequencies);

    CHECK(model.graph.is_tied());
    draft.add_counting("output.weight", {7, 8});
    CHECK_FALSE(open_gguf_bytes(draft.bytes()).graph.is_tied());
    CHECK_FALSE(
        open_gguf_bytes(gguf_draft("gpt2").bytes()).graph.all<model::op::Linear>()[2].inputs_first);
}

TEST_CASE("A GGUF file that coild cannot serve is refused by name") {
    using Edit = std::function<void(GgufDraft&)>;
    const auto [edit, message] = GENERATE(table<Edit, std::string>({
        {[](GgufDraft& d) { d.set("general.architecture", "mamba"); },
         R"(architecture is "mamba")"},
        {[](GgufDraft& d) { d.set("llama.attention.head_count", 0U); },
         "llama.attention.head_count is 0"},
        {[](GgufDraft& d) { d.set("llama.block_count", "1"); }, R"(llama.block_count is "1")"},
        {[](GgufDraft& d) { d.values.erase("llama.context_length"); }, "context_length is missing"},
        {[](GgufDraft& d) { d.set("llama.expert_count", 8U); }, "llama.expert_count is 8"},
        {[](GgufDraft& d) { d.set("llama.rope.dimension_count", 2U); }, "dimension_count is 2"},
        {[](GgufDraft& d) { d.set("llama.rope.scaling.type", "other"); }, R"(type is "other")"},
        {[](GgufDraft& d) { d.set("llama.rope.scaling.type", "longrope"); },
         "LongRoPE needs rope_factors_long.weight"},
        {[](GgufDraft& d) { d.set("split.count", 2U); }, "split.count is 2"},
        {[](GgufDraft& d) { d.set("general.alignment", 0U); }, "general.alignment is 0"},
        {[](GgufDraft& d) { d.set("tokenizer.ggml.model", "rwkv"); }, R"(model is "rwkv")"},
        {[](GgufDraft& d) { d.set("tokenizer.ggml.model", "gpt2"); },
         "tokenizer.ggml.pre is missing"},
        {[](GgufDraft& d) { d.set("tokenizer.ggml.bos_token_id", 7U); }, "bos_token_id is 7"},
        {[](GgufDraft& d) {
             d.set_numbers("tokenizer.ggml.scores", {0, 0});
         },
         "a list of 7 numbers"},
        {[](GgufDraft& d) { d.values["x"] = bytes_of(9) + bytes_of(0) + bytes_of(1L << 60); },
         "the limit is"},
        {[](GgufDraft& d) { d.values["x"] = bytes_of(8) + bytes_of(-1L); }, "cut short or damaged"},
        {[](GgufDraft& d) { d.tensors["output_norm.weight"].type = 21; },
         "output_norm.weight has the type IQ3_S"},
        {[](GgufDraft& d) { d.tensors["output_norm.weight"].type = 8; },
         "not whole blocks of Q8_0"},
        {[](GgufDraft& d) { d.tensors["output_norm.weight"].shape = {0}; },
         "output_norm.weight has a dimension of 0"},
        {[](GgufDraft& d) { d.tensors["output_norm.weight"].shape = {1UL << 63}; },
         "no file can hold"},
        {[](GgufDraft& d) { d.tensors["output_norm.weight"].shape = {4}; }, "has the shape [4]"},
        {[](GgufDraft& d) { d.tensors.erase("blk.0.ffn_up.weight"); }, "mlp.up_proj.weight"},
        {[](GgufDraft& d) { d.add_counting("blk.0.attn_q_norm.weight", {4}); },
         "tensor blk.0.attn_q_norm.weight"},
    }));
    GgufDraft draft = gguf_draft("llama");
    edit(draft);
    CHECK_THROWS_WITH(open_gguf_bytes(draft.bytes()), mentions(message));
}

TEST_CASE("A GGUF file that is cut short anywhere says so") {
    const std::string bytes = gguf_draft("llama").bytes();
    for (std::size_t size = 4; size < bytes.size(); size += 61) {
        CHECK_THROWS_WITH(open_gguf_bytes(bytes.substr(0, size)), mentions("is cut short"));
    }
}

}  // namespace coild::tests
