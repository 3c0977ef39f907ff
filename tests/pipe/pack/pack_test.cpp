// Weights through a pack and back, for every architecture. None of this compiles a kernel.
#include "pipe/pack/pack.h"
#include "pipe/compile/compile.h"

#include "model/architectures/architecture.h"
#include "pipe/compile/compile.h"
#include "pipe/device/discovery.h"
#include "pipe/device/transfer.h"
#include "pipe/pack/open.h"
#include "pipe/pack/pack.h"
#include "pipe/pack/write.h"
#include "pipe/weights/load.h"
#include "tests/catch.h"
#include "tests/fixtures/prequantized.h"
#include "tests/fixtures/safetensors_writer.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/pipe/support/test_machine.h"

namespace coild::tests {
namespace {

using namespace pipe;

/// A tiny model in a folder, and its pack.
struct Packed {
    Packed(const TinyModel& tiny, const EngineOptions& options)
        : source((write_tiny_model(folder.path(), tiny), model::open_model(folder.path()))) {
        write_pack(test_runtime().device({}), test_workers(), source, options,
                   {.output = path, .no_kernels = true}, {});
    }

    /// Stands for a pack from a coild whose plan had other buffers.
    void drop_plan() const {
        const Container old(path);
        std::vector<std::string> names;
        for (const Section& section : old.sections())
            if (section.name != "plan") names.push_back(section.name);
        ContainerWriter writer(path, names);
        for (const std::string& name : names) writer.add(name, old.read(name));
        writer.commit();
    }

    TemporaryFolder folder;
    std::filesystem::path path = folder.path() / "tiny.pack";
    Source source;
};

/// A model's weights on the device, as a Machine puts them there.
struct Loaded {
    Loaded(const Source& source, const EngineOptions& options)
        : device(find_devices("", 0).front(), parse_storage(options.storage)),
          layout(source.choose_layout(options, device)),
          plan(compile(source.model.graph, layout)),
          weights(load_weights(device, test_workers(), plan, source.recipes(plan),
                               options.allocation_bytes.value_or(device.max_buffer_bytes()), {})) {}

    std::string bytes(BufferId buffer) const {
        const DeviceBytes place = weights.tensors.at(buffer).place;
        std::string content(place.size(), '\0');
        copy(std::as_writable_bytes(std::span(content)), place);
        return content;
    }

    Device device;
    Layout layout;
    Plan plan;
    Weights weights;
};

void check_same_weights(const Loaded& actual, const Loaded& expected) {
    CHECK(actual.weights.version() == expected.weights.version());
    for (const auto& [buffer, tensor] : expected.weights.tensors) {
        INFO(expected.plan.buffers[buffer].name);
        CHECK((actual.bytes(buffer) == expected.bytes(buffer)));
    }
}

TinyModel each_tiny_model() {
    TinyModel tiny;
    tiny.architecture = GENERATE(from_range(tiny_architectures));
    tiny.tied = tiny.architecture != "llama";
    return tiny;
}

TEST_CASE("A pack puts the same bytes on the device as its source, as they are or repacked") {
    const TinyModel tiny = each_tiny_model();
    const EngineOptions options{.weights = GENERATE(from_range(model::weight_format_names()))};
    CAPTURE(tiny.architecture, options.weights);
    const Packed packed(tiny, options);
    const Loaded expected(packed.source, options);
    check_same_weights({open_pack(packed.path, {}, test_workers()), {}}, expected);
    packed.drop_plan();
    check_same_weights({open_pack(packed.path, {}, test_workers()), {}}, expected);
}

TEST_CASE("A pack loads with every kind of storage, in allocations of any size") {
    const Packed packed({}, {.weights = "q8"});
    const Loaded expected(packed.source, {.weights = "q8"});
    const Source opened = open_pack(packed.path, {}, test_workers());
    for (const char* storage : {"shared", "private", "managed"}) {
        for (const std::uint64_t bytes : {0, 100'000}) {
            CAPTURE(storage, bytes);
            const Loaded loaded(opened, {.storage = storage, .allocation_bytes = bytes});
            check_same_weights(loaded, expected);
            for (const auto& [buffer, tensor] : loaded.weights.tensors)
                CHECK(tensor.memory->bytes() <= 100'000);
        }
    }
}

TEST_CASE("A pack gives back the values that it holds exactly, and refuses the others by name") {
    TinyModel tiny = each_tiny_model();
    const auto [element, weights] = GENERATE(
        table<Dtype, std::string>({{Dtype::f32, ""}, {Dtype::bf16, ""}, {Dtype::f16, "q4"}}));
    tiny.element = element;
    const Packed packed(tiny, {.weights = weights});
    const Source opened = open_pack(packed.path, {}, test_workers());
    CHECK(opened.model.files == packed.source.model.files);
    for (const auto& [key, shape] : opened.model.graph.tensor_shapes()) {
        const std::string name = key;
        CAPTURE(tiny.architecture, weights, name);
        CHECK(opened.model.checkpoint.info(name).shape == shape);
        // From the middle of one row to the middle of another.
        const std::size_t size =
            std::reduce(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies());
        if (size < 6) continue;
        std::vector<float> actual(size - 5), expected(size - 5);
        if (weights.empty() || shape.size() == 1 || name.ends_with(".bias") ||
            name.ends_with("conv1d.weight") || name.find("router") != std::string::npos ||
            name.ends_with("mlp.gate.weight") || name == opened.model.graph.embedding().positions) {
            opened.model.checkpoint.read(name, 3, actual);
            packed.source.model.checkpoint.read(name, 3, expected);
            CHECK((actual == expected));
            CHECK_THROWS_AS(opened.model.checkpoint.read(name, 6, actual), std::out_of_range);
        } else {
            CHECK_THROWS_WITH(opened.model.checkpoint.read(name, 3, actual),
                              mentions(name) && mentions("quantised"));
        }
    }
}

TEST_CASE("An unquantised pack converts to another format as its source does") {
    const Packed packed(each_tiny_model(), {});
    check_same_weights({open_pack(packed.path, {}, test_workers()), {.weights = "q8"}},
                       {packed.source, {.weights = "q8"}});
}

TEST_CASE("A model that came quantised keeps its values in a pack, and so can be widened") {
    const std::string format = GENERATE("q4", "q4_k", "mxfp4");
    TinyModel tiny{.layers = 1, .width = 64, .heads = 4, .inner = format == "q4" ? 96U : 256U};
    tiny.architecture = "llama";
    Packed packed(tiny, {});
    model::Model quantized = packed.source.model;
    quantized.checkpoint = prequantized(quantized.checkpoint, [&](const std::string& name) {
        return name.ends_with("down_proj.weight") ? format : "q4";
    });
    packed.source = quantized;
    write_pack(test_runtime().device({}), test_workers(), packed.source, {},
               {.output = packed.path, .no_kernels = true}, {});
    const Source opened = open_pack(packed.path, {}, test_workers());
    for (const char* weights : {"", "q8", "f32"})
        check_same_weights({opened, {.weights = weights}}, {packed.source, {.weights = weights}});
}

TEST_CASE("A mapped tensor is repaired in place, and the file is never written") {
    const Packed packed({}, {});
    const std::string file = read_file(packed.path);
    const Loaded loaded(open_pack(packed.path, {}, test_workers()), {.storage = "shared"});
    for (const auto& [buffer, tensor] : loaded.weights.tensors) fill(tensor.place, std::byte{0x55});
    CHECK((read_file(packed.path) == file));

    write_pack(test_runtime().device({}), test_workers(), packed.source, {.weights = "q4"},
               {.output = packed.path, .no_kernels = true}, {});
    for (const auto& [buffer, tensor] : loaded.weights.tensors) tensor.read(tensor.place.host());
    check_same_weights(loaded, {packed.source, {}});
}

TEST_CASE("Updates at the start apply to a quantised pack as they do to its source") {
    Packed packed({}, {.weights = "q4"});
    const std::vector<std::string> update{packed.folder.path() / "update.safetensors"};
    const std::vector<NamedTensor> tensors{
        {"h.0.attn.c_proj.weight", {48, 48}, std::vector<float>(std::size_t{48} * 48, 0.25F)},
        {"h.1.ln_1.bias", {48}, std::vector<float>(48, 0.5F)}};
    write_file(update[0], safetensors_bytes(tensors, Dtype::f32));
    Source opened = open_pack(packed.path, {}, test_workers());
    const Loaded before(opened, {});
    opened.apply_updates(update);
    packed.source.apply_updates(update);
    const Loaded expected(packed.source, {.weights = "q4"});
    REQUIRE(expected.weights.version() != before.weights.version());
    check_same_weights({opened, {}}, expected);

    write_pack(test_runtime().device({}), test_workers(), opened, {},
               {.output = packed.path, .no_kernels = true}, {});
    check_same_weights({open_pack(packed.path, {}, test_workers()), {}}, expected);
}

TEST_CASE("An update at the start keeps the model's format, and must be finite") {
    Packed packed({.element = Dtype::f16}, {});
    const std::vector<std::string> update{packed.folder.path() / "update.safetensors"};
    const std::vector<NamedTensor> tensors{
        {"h.0.attn.c_proj.weight", {48, 48}, std::vector<float>(std::size_t{48} * 48, 1e9F)}};
    write_file(update[0], safetensors_bytes(tensors, Dtype::f32));
    packed.source.apply_updates(update);
    CHECK_THROWS_WITH(write_pack(test_runtime().device({}), test_workers(), packed.source, {},
                                 {.output = packed.path, .no_kernels = true}, {}),
                      mentions("h.0.attn.c_proj.weight NaN or infinite, as f16"));
    CHECK_THROWS_WITH(packed.source.apply_updates(std::vector<std::string>{packed.path}),
                      mentions("is a pack"));
}

TEST_CASE("The options that a pack was made with hold until others are given") {
    const Packed packed({}, {.kv_type = "f16", .context = 32});
    const Source opened = open_pack(packed.path, {}, test_workers());
    const Loaded as_packed(opened, {}), overridden(opened, {.kv_type = "f32", .context = 64});
    CHECK((as_packed.layout.kv_type == KvType::f16 && as_packed.layout.context == 32));
    CHECK((overridden.layout.kv_type == KvType::f32 && overridden.layout.context == 64));
}

}  // namespace
}  // namespace coild::tests
