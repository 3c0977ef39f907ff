#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/loader/model.h"
#include "model/update/adapter.h"
#include "model/update/tensor_set.h"
#include "pipe/compile/choose_layout.h"

namespace coild::pipe {

struct Plan;
struct Recipe;
struct Target;

/// A model, and whatever comes with it ready-made. A checkpoint or a GGUF file brings nothing more.
/// A pack brings choices, buffers and kernels. Whoever loads a source need not know which it is.
struct Source {
    Source(model::Model opened);  // Implicit, since a model alone is a source.

    /// Applies updates to the model's checkpoint, in order.
    void apply_updates(std::span<const std::string> paths);

    /// Reads an adapter, which gets the next number. Throws std::runtime_error.
    void add_adapter(const std::filesystem::path& path);

    /// Throws std::runtime_error unless `other` can draft for this model.
    void set_draft(Source other);

    /// The formats are chosen as if there had been no updates, as they are for a live update.
    Layout choose_layout(const EngineOptions& options, const Devices& devices) const;

    /// One for each of the plan's buffers of weights. One that an update makes non-finite throws
    /// when it is read.
    std::vector<Recipe> recipes(const Plan& plan) const;

    model::Model model;
    Presets presets;
    std::vector<std::shared_ptr<const model::Adapter>> adapters;
    std::shared_ptr<const Source> draft;

    /// Gives recipes that no update touched a quicker or more exact way to their bytes.
    std::function<void(const Plan&, const std::vector<float>& balance_factors, std::span<Recipe*>)>
        reuse_buffers;

    /// The program's binary, if the source has one for exactly this plan and target.
    std::function<std::optional<std::string>(const Plan&, const Target&)> find_kernels;

private:
    model::Checkpoint as_opened_;
    std::set<std::string> updated_;
};

/// As TensorSet::with(), which knows nothing of packs, but it refuses one by name.
model::TensorSet with_update(const model::TensorSet& tensors, const std::filesystem::path& path);

}  // namespace coild::pipe
