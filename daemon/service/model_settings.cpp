#include "daemon/service/model_settings.h"

#include <spdlog/spdlog.h>

#include "model/io/utf8.h"
#include "pipe/disk/container.h"
#include "pipe/pack/open.h"

namespace coild::daemon {

std::string ModelSettings::name() const {
    return model::repair_utf8(served_name.empty() ? model
                                                  : served_name);  // A path may be any bytes.
}

ModelSettings ModelSettings::shared() const {
    return {.engine = engine, .idle_unload = idle_unload};
}

pipe::Source open_model(const ModelSettings& settings, pipe::WorkerPool& workers,
                        const model::Progress& progress, model::Fetch fetch) {
    pipe::Source source = pipe::open_source(settings.model, settings.revision, settings.engine,
                                            workers, progress, fetch);
    for (const std::string& warning : source.model.warnings) spdlog::warn("{}", warning);
    source.apply_updates(settings.updates);
    return source;
}

pipe::Source open_for_serving(const ModelSettings& settings, pipe::WorkerPool& workers,
                              const model::Progress& progress, model::Fetch fetch) {
    pipe::Source source = open_model(settings, workers, progress, fetch);
    for (const auto& [name, path] : settings.adapters) source.add_adapter(path);
    if (!settings.draft.empty()) {
        source.set_draft(
            pipe::open_source(settings.draft, "", settings.engine, workers, progress, fetch));
    }
    return source;
}

void download(const ModelSettings& settings, const model::Progress& progress) {
    if (!pipe::is_pack(settings.model)) model::locate(settings.model, settings.revision, progress);
    if (!settings.draft.empty() && !pipe::is_pack(settings.draft))
        model::locate(settings.draft, "", progress);
}

}  // namespace coild::daemon
