// The command line configures one model, so these tests build a service with two by themselves.
#include "daemon/service/service.h"
#include "pipe/engine/runtime.h"
#include "pipe/weights/source.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"

namespace coild::daemon {
namespace {

ModelRegistry::Pointer serve_tiny(pipe::Runtime& runtime, const std::filesystem::path& folder,
                                  const tests::TinyModel& tiny) {
    tests::write_tiny_model(folder, tiny);
    model::Model model = model::open_model(folder);
    Chat chat(model, "");
    const auto no_progress = [](std::string_view, std::uint64_t, std::uint64_t) {};
    auto loaded = runtime.load(std::move(model), {}, no_progress);
    return std::make_shared<ServedModel>(folder.filename().string(), loaded, std::move(chat));
}

TEST_CASE("Each request runs on the model that it names, or else on the last one") {
    const tests::TemporaryFolder folder;
    pipe::Runtime runtime;
    const auto narrow = serve_tiny(runtime, folder.path() / "narrow", {.width = 32, .heads = 2});
    const auto wide = serve_tiny(runtime, folder.path() / "wide", {.width = 64, .heads = 2});
    CHECK_THROWS_WITH(ModelRegistry({wide, wide}), mentions("Two models are named \"wide\""));
    Service service(ModelRegistry({narrow, wide}), {}, runtime.workers());

    std::map<std::string, std::size_t> widths;
    const std::vector<std::string> names{"narrow", "wide", ""};
    for (const std::string& name : names) {
        pipe::spawn(runtime.executor(), [&](const pipe::Yield& yield) {
            EmbedRequest request;
            request.model = name;
            request.prompts = {std::vector<Token>{1, 2, 3}};
            RequestHandle handle(runtime.executor(), service.add_client({"test"}));
            const Summary summary = service.embed(request, handle, yield);
            widths[name] = summary.prompts.at(0).embedding.size();
            if (widths.size() == names.size()) runtime.stop();
        });
    }
    runtime.run();
    CHECK(widths == std::map<std::string, std::size_t>{{"narrow", 32}, {"wide", 64}, {"", 64}});

    const std::string metrics = service.metrics_text();
    CHECK_THAT(metrics, mentions("coild_prompt_tokens_total{model=\"narrow\"} 3"));
    CHECK_THAT(metrics, mentions("coild_prompt_tokens_total{model=\"wide\"} 6"));
    CHECK_THROWS_WITH(service.models().find("other"), mentions("serves \"narrow\", \"wide\"."));
}

}  // namespace
}  // namespace coild::daemon
