#include "pipe/pack/updated.h"

#include "model/io/error.h"
#include "pipe/pack/open.h"

namespace coild::pipe {

model::Revision revise(const model::Revision& revision, const std::filesystem::path& path) {
    if (is_pack(path))
        model::fail("{} is a pack, which cannot be an update. Serve it as --model.", path.string());
    return revision.with(path);
}

void apply_updates(model::Model& model, std::span<const std::string> paths) {
    if (paths.empty()) return;
    model.checkpoint = model::Checkpoint(std::make_shared<UpdatedTensors>(model, paths));
}

const model::Checkpoint& checkpoint_as_opened(const model::Model& model) {
    const UpdatedTensors* updated = UpdatedTensors::of(model);
    return updated != nullptr ? updated->original() : model.checkpoint;
}

UpdatedTensors::UpdatedTensors(const model::Model& model, std::span<const std::string> paths)
    : original_(model.checkpoint), updated_(model.checkpoint) {
    model::Revision revision(model);
    for (const std::string& path : paths) {
        revision = revise(revision, path);
        touched_.insert(revision.touched().begin(), revision.touched().end());
    }
    updated_ = revision.tensors();
}

const UpdatedTensors* UpdatedTensors::of(const model::Model& model) {
    return dynamic_cast<const UpdatedTensors*>(&model.checkpoint.source());
}

model::TensorInfo UpdatedTensors::info(const std::string& name) const {
    return holder(name).info(name);
}

void UpdatedTensors::read(const std::string& name, std::uint64_t first,
                          std::span<float> out) const {
    holder(name).read(name, first, out);
}

void UpdatedTensors::read_scales(const std::string& name, std::uint64_t first,
                                 std::span<float> out) const {
    holder(name).read_scales(name, first, out);
}

}  // namespace coild::pipe
