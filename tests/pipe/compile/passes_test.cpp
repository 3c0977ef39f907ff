// Each pass of the compiler by itself, on graphs of a few nodes. tests/kernels runs whole plans.
#include "pipe/compile/passes.h"

#include <set>

#include "model/graph/builder.h"
#include "pipe/compile/compile.h"
#include "pipe/compile/split.h"
#include "tests/catch.h"

namespace coild::tests {
namespace {

namespace code = pipe::code;
using Names = std::vector<std::string>;

/// A graph that starts with rows of 64, in which every matrix is f32 unless `formats` says not.
struct Sketch {
    model::Value linear(model::Value in, const char* name, std::uint32_t outputs = 64) {
        return g.linear(in, layer / name, outputs);
    }

    model::Value attention(model::Value in) {
        const model::op::Rotate rotary{std::vector<float>(8, 1)};
        const model::Value q = linear(in, "q"), k = linear(in, "k", 32), v = linear(in, "v", 32);
        const model::Value turned = g.rotate(g.rms_norm(q, layer / "q_norm", 1, 16), rotary);
        return g.attend(turned, g.rotate(g.rms_norm(k, layer / "k_norm", 1, 16), rotary), v, 16, 1);
    }

    pipe::Layout finish(model::Value hidden) {
        graph = g.finish(g.output_head(hidden, true));
        for (const model::op::Linear& matrix : graph.matrices())
            formats.of_tensor.try_emplace(matrix.weights, &model::format_named("f32"));
        return {.context = 16,
                .width = 64,
                .vocabulary = 100,
                .tokens = 100,
                .weights = formats,
                .kv_blocks = 1,
                .max_tasks = 1,
                .max_rows = 4,
                .max_logit_rows = 4,
                .matmul_rows = 4,
                .attention_rows = 1};
    }

    /// The instructions' names after these passes, between the embedding and the output head.
    Names run(model::Value hidden, std::initializer_list<void (*)(code::Code&)> passes) {
        finish(hidden);
        instructions = code::lower(graph, formats);
        for (const auto pass : passes) pass(instructions);
        code::name_instructions(instructions);
        Names names;
        for (const code::Instruction& one : instructions)
            if (one.layer) names.push_back(one.name.substr(one.name.find('.') + 1));
        std::erase(names, "pool");
        return names;
    }

    code::Instruction& named(const std::string& name) {
        const auto found = std::ranges::find(instructions, name, &code::Instruction::name);
        REQUIRE(found != instructions.end());
        return *found;
    }

    void quantize(const char* name) {
        formats.of_tensor[(layer / name).weight()] = &model::format_named("q8");
    }

    model::GraphBuilder g{model::Checkpoint::empty(), 16};
    model::Scope layer{"layer", 0};
    model::Value x = g.embed({"table"}, 100, 64);
    model::Value h = g.rms_norm(x, layer / "norm", 1);
    model::WeightFormats formats;
    model::Graph graph;
    code::Code instructions;
};

TEST_CASE_METHOD(Sketch, "Lowering leaves out what no result depends on") {
    g.silu(linear(h, "unused"));
    CHECK(run(linear(h, "used"), {}) == Names{"feed_forward_norm", "up"});
}

TEST_CASE_METHOD(Sketch, "A gate and what it gates become one product, if they have one format") {
    const bool mixed = GENERATE(false, true);
    if (mixed) quantize("gate");
    const model::Value up = linear(h, "up"), gate = g.silu(linear(h, "gate"));
    const Names names = run(up * gate, {code::fuse_gates});
    if (mixed) {
        CHECK(names == Names{"feed_forward_norm", "up", "up2", "elementwise", "elementwise2"});
        return;
    }
    CHECK(names == Names{"feed_forward_norm", "up"});
    const model::Matrix& matrix = named("layer0.up").as<code::Product>()->matrix;
    CHECK((matrix.interleaved && matrix.parts.at(0).weights == "layer.gate.weight"));
}

TEST_CASE_METHOD(Sketch, "The halves of one product gate each other, unless more is made of them") {
    const bool shared = GENERATE(false, true);
    const model::Value both = linear(h, "both", 128);
    const model::Value gated = g.gelu_tanh(both.slice(0, 64)) * both.slice(64, 64);
    run(shared ? gated + both.slice(0, 64) : gated, {code::fuse_gates});
    code::Instruction& product = named("layer0.up");
    CHECK(product.width == (shared ? 128 : 64));
    CHECK(product.epilogue()->mode ==
          (shared ? kernels::output_store : kernels::output_gelu_gated));
}

TEST_CASE_METHOD(Sketch, "Scalings, a GELU and a residual sum are folded into products") {
    const model::Value inner = g.gelu_tanh(linear(h, "up"));
    CHECK(run(x + linear(inner, "down") * 0.5F, {code::fold_epilogues}) ==
          Names{"feed_forward_norm", "up", "down"});
    CHECK(named("layer0.up").epilogue()->mode == kernels::output_gelu);
    CHECK(named("layer0.down").epilogue()->scale == 0.5F);
    CHECK(named("layer0.down").overwritten() == named("embed").result());
}

TEST_CASE_METHOD(Sketch, "A sum overwrites no rows that are still to be read") {
    const model::Value read_later = x + linear(h, "a");
    const model::Value read_meanwhile = read_later + linear(read_later, "b");
    run(read_meanwhile * x, {code::fold_epilogues});
    for (const code::Instruction& one : instructions) CHECK_FALSE(one.overwritten());
}

TEST_CASE_METHOD(Sketch, "Queries, keys and values become one product and one rotation") {
    CHECK(run(attention(h), {code::fold_head_norms, code::join_products, code::join_rotations}) ==
          Names{"attention_norm", "qkv", "rotate", "store_kv", "attention"});
    code::Instruction &qkv = named("layer0.qkv"), &rotate = named("layer0.rotate");
    CHECK(rotate.inputs[0] == code::View{&qkv, 0, 96});
    CHECK(rotate.as<code::Rotate>()->query_heads == 4);
    CHECK(rotate.as<code::Rotate>()->norms.at(1).gain == "layer.k_norm.weight");
    CHECK(named("layer0.store_kv").inputs ==
          std::vector<code::View>{{&rotate, 64, 32}, {&qkv, 96, 32}});
}

TEST_CASE_METHOD(Sketch, "Products in different formats stay apart, and share a quantised input") {
    quantize("q");
    quantize("v");
    formats.of_tensor["layer.v.weight"] = &model::format_named("q4");
    CHECK(run(attention(h), {code::fold_head_norms, code::join_products, code::join_rotations,
                             code::quantize_inputs}) == Names{"attention_norm", "qkv_quantize",
                                                              "qkv", "qkv2", "qkv3", "rotate",
                                                              "rotate2", "store_kv", "attention"});
    CHECK(named("layer0.qkv_quantize").users.size() == 2);
}

TEST_CASE_METHOD(Sketch,
                 "A slice is copied for a product, and so are rows that outlive a rotation") {
    const model::Value turned = g.rotate(h, {std::vector<float>(8, 1)});
    CHECK(run(turned + linear(h.slice(8, 16), "narrow"), {code::insert_copies}) ==
          Names{"feed_forward_norm", "elementwise", "rotate", "elementwise2", "down",
                "elementwise3"});
}

TEST_CASE_METHOD(Sketch,
                 "After the last keys and values, only the rows with a result are computed") {
    run(linear(attention(h), "out"), {code::fold_head_norms, code::drop_unneeded_rows});
    CHECK(named("layer0.qkv").rows == kernels::domain_rows);
    CHECK(named("layer0.attention").rows == kernels::domain_final_rows);
    CHECK(named("layer0.store_kv").rows == kernels::domain_rows);
    CHECK(named("layer0.attention_out").rows == kernels::domain_final_rows);
    CHECK(named("logit").rows == kernels::domain_logit_rows);
}

TEST_CASE_METHOD(Sketch, "A buffer is reused once its last reader has run, and not before") {
    const model::Value second = g.rms_norm(h, layer / "second", 1);
    const model::Value third = g.rms_norm(second, layer / "third", 1);
    run(g.rms_norm(third, layer / "fourth", 1) * third, {code::assign_buffers});
    Names buffers;
    for (const code::Instruction& one : instructions)
        if (one.as<code::Norm>() != nullptr)
            buffers.push_back(instructions.buffers[one.buffer].name);
    CHECK(buffers == Names{"normed", "normed2", "normed", "normed2"});
}

TEST_CASE_METHOD(Sketch, "A plan names only the variants that it runs, and the audit's") {
    quantize("up");
    const pipe::Layout layout = finish(linear(h, "up"));
    std::set<std::string> variants;
    for (const pipe::Variant& variant : pipe::compile(graph, layout).variants)
        variants.insert(variant.name());
    CHECK(variants == std::set<std::string>{"gather", "embed_f32", "norm", "quantize", "matmul_q8",
                                            "pool", "matmul_f32", "softmax", "mask", "select",
                                            "draft", "audit_rows", "audit_tensor"});
}

TEST_CASE_METHOD(Sketch, "On a GPU, a dense layer takes seven launches for a few rows") {
    for (const char* name : {"q", "k", "v", "out", "gate", "up", "down"}) quantize(name);
    if (GENERATE(false, true))
        formats.of_tensor[(layer / "v").weight()] = &model::format_named("q4");
    x = x + linear(attention(h), "out");
    h = g.rms_norm(x, layer / "second_norm", 1);
    x = x + linear(g.silu(linear(h, "gate")) * linear(h, "up"), "down");
    pipe::Layout layout = finish(g.rms_norm(x, {"final_norm"}, 1));
    layout.team = 256;
    layout.matvec = {.fused_rows = 2, .most_rows = 3, .least_columns = 32, .most_items = 8};
    const pipe::Plan plan = pipe::compile(graph, layout);
    Names launches;
    for (const pipe::Step& step : plan.shortcuts.at(0).steps)
        if (step.layer) launches.push_back(step.name.substr(step.name.find('.') + 1));
    CHECK(launches ==
          Names{"qkv", "rotate", "attention", "attention_merge", "attention_out", "up", "down"});
}

TEST_CASE_METHOD(Sketch, "Layers are shared out by memory, and a CPU gets only what is left") {
    for (const model::Scope& scope : layer.layers(20))
        x = x + g.linear(g.linear(x, scope / "a", 4096), scope / "b", 64);
    const pipe::Layout layout = finish(x);
    const pipe::Plan plan = pipe::compile(graph, layout);
    const auto cuts_for = [&](const std::vector<pipe::DeviceCapacity>& rooms) {
        return pipe::choose_cuts(plan, pipe::shares_by_memory(plan, rooms));
    };
    const std::size_t all = plan.bytes();
    CHECK(cuts_for({{30 * all}, {10 * all}}) == std::vector{15U});
    CHECK(pipe::shares_by_memory(
              plan, std::vector<pipe::DeviceCapacity>{{9 * all, true}, {2 * all}})[0] == 0);

    const std::vector cuts = cuts_for({{9 * all, true}, {all / 2}});
    const pipe::Plan gpu = pipe::compile(graph, layout, cuts, 1);
    CHECK(gpu.bytes() <= all / 2);
    CHECK(gpu.bytes() > all / 2 - 3 * all / 20);
    CHECK(pipe::buffers_across(plan, cuts[0]) == std::vector{plan.buffer_named("residual")});
}

TEST_CASE_METHOD(Sketch, "Only the logits' buffer is cut to the rows that give logits") {
    pipe::Layout layout = finish(g.linear(h, {"outside_any_layer"}, 64));
    layout.max_logit_rows = 1;
    for (const pipe::Buffer& buffer : pipe::compile(graph, layout).buffers) {
        if (buffer.row_bytes == 0 || buffer.name == "normalizers") continue;
        CHECK(buffer.bytes / buffer.row_bytes == (buffer.name == "logits" ? 1 : layout.max_rows));
    }
}

TEST_CASE_METHOD(Sketch, "Each mixture of experts counts its groups in a domain of its own") {
    for (const model::Scope& scope : layer.layers(2))
        x = x +
            g.experts(x, g.route(g.linear(x, scope / "router", 5), 2), scope / "a", scope / "b", 8);
    const pipe::Layout layout = finish(x);
    std::vector<std::uint32_t> domains;
    for (const pipe::Step& step : pipe::compile(graph, layout).steps)
        if (step.params.kernel_id == kernels::kernel_experts) domains.push_back(step.params.domain);
    constexpr std::uint32_t first = kernels::domain_count;
    CHECK(domains == std::vector{first, first, first + 1, first + 1});
}

TEST_CASE_METHOD(Sketch, "A graph whose lengths do not agree is refused as it is written") {
    CHECK_THROWS_WITH(x + linear(h, "narrow", 32), mentions("equally long"));
    CHECK_THROWS_WITH(x.slice(60, 5), mentions("within its row"));
    CHECK_THROWS_WITH(g.attend(x, x.slice(0, 48), x.slice(0, 48), 16, 1), mentions("each key"));
    CHECK_THROWS_WITH(g.route(x, 65), mentions("chooses among"));
}

}  // namespace
}  // namespace coild::tests
