#include "pipe/pack/open.h"

#include "pipe/device/discovery.h"
#include "pipe/pack/pack.h"
#include "pipe/pack/reuse.h"

namespace coild::pipe {

// The three slow parts of a start do not depend on each other, so they run side by side.
Source open_pack(const std::filesystem::path& path, const EngineOptions& options,
                 WorkerPool& workers) {
    const auto pack = std::make_shared<const Pack>(path);
    auto opened = workers.start(
        [&] { return model::open_model(pack->name(), pack->files(), model::Checkpoint(pack)); });
    auto verified = workers.start([&] { pack->container().verify(workers); });
    find_devices(options.device, options.threads);
    verified.get();

    Source source(opened.get());
    source.presets = pack->presets(source.model.graph);
    source.reuse_buffers = std::bind_front(reuse_packed_buffers, pack);
    source.find_kernels = std::bind_front(&Pack::kernels_for, pack);
    return source;
}

Source open_source(const std::string& name, const std::string& revision,
                   const EngineOptions& options, WorkerPool& workers,
                   const model::Progress& progress, model::Fetch fetch) {
    if (is_pack(name)) return open_pack(name, options, workers);
    return model::open_model(model::locate(name, revision, progress, fetch));
}

}  // namespace coild::pipe
