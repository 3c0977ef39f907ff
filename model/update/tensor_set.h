#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>

#include "model/checkpoint/checkpoint.h"

namespace coild::model {

struct Model;

/// One version of a model's weights: where each tensor comes from, and what is merged into it. It
/// is a value that needs neither the model nor the sets before it, and it keeps a file open
/// only while one of its tensors comes from that file.
class TensorSet {
public:
    /// The weights that the model was opened with.
    explicit TensorSet(const Model& model);

    /// This set, changed by what is at `path`:
    ///
    /// - A whole checkpoint, as a folder or a file, replaces every tensor.
    /// - A safetensors file of some tensors replaces those, with whatever was merged into them.
    /// - A folder with a PEFT LoRA adapter takes the place of any earlier adapter.
    ///
    /// Throws std::runtime_error if that does not fit the model. Values are not checked.
    TensorSet with(const std::filesystem::path& path) const;

    /// They have the names, shapes and orientation that the model's graph gives them.
    const Checkpoint& tensors() const { return tensors_; }

    /// The tensors that may differ from those of the set that `with` was called on.
    const std::set<std::string>& touched() const { return touched_; }

private:
    class Tensors;

    TensorSet(const std::shared_ptr<const Tensors>& source, std::set<std::string> touched);

    std::shared_ptr<const Tensors> source_;
    Checkpoint tensors_;
    std::set<std::string> touched_;
};

}  // namespace coild::model
