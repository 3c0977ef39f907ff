#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <string>

#include "model/loader/model.h"
#include "model/update/revision.h"

namespace coild::pipe {

/// As Revision::with(), which knows nothing of packs, and refuses one by name.
model::Revision revise(const model::Revision& revision, const std::filesystem::path& path);

/// Applies updates, in order, to a model's checkpoint. One from a pack keeps the pack's format and
/// kernels, and the tensors that they leave alone can still be mapped.
void apply_updates(model::Model& model, std::span<const std::string> paths);

/// The model's checkpoint before any updates, from which its formats are chosen.
const model::Checkpoint& checkpoint_as_opened(const model::Model& model);

/// A checkpoint after updates, which remembers what it was before them.
class UpdatedTensors final : public model::TensorSource {
public:
    UpdatedTensors(const model::Model& model, std::span<const std::string> paths);

    /// Null unless the model's checkpoint is one.
    static const UpdatedTensors* of(const model::Model& model);

    const model::Checkpoint& original() const { return original_; }
    bool touched(const std::string& name) const { return touched_.contains(name); }

    bool contains(const std::string& name) const override { return original_.contains(name); }
    model::TensorInfo info(const std::string& name) const override;
    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override;
    void read_scales(const std::string& name, std::uint64_t first,
                     std::span<float> out) const override;

private:
    const model::Checkpoint& holder(const std::string& name) const {
        return touched(name) ? updated_ : original_;
    }

    model::Checkpoint original_;
    model::Checkpoint updated_;
    std::set<std::string> touched_;
};

}  // namespace coild::pipe
