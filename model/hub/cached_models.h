// The models in the Hugging Face cache. Other tools put models there too, so those that were pulled
// are marked, and a daemon offers only these to its clients.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "model/hub/settings.h"
#include "model/io/progress.h"

namespace coild::model {

struct CachedModel {
    std::string name;  ///< As `coild pull` takes it.
    std::string repository;
    std::filesystem::path snapshot;
    std::string gguf;  ///< Its path within the snapshot, or empty for a checkpoint.
    bool pulled = false;

    std::filesystem::path path() const { return gguf.empty() ? snapshot : snapshot / gguf; }

    /// The files of its weights.
    std::vector<std::filesystem::path> weights() const;
    std::uint64_t bytes() const;
};

/// Downloads a model, or what has changed of it, and marks it.
CachedModel pull_model(const std::string& name, const std::string& revision,
                       const Progress& progress, const HubSettings& settings);

/// Returns the models that were pulled, oldest first. It reads only their marker files, and never
/// throws.
std::vector<CachedModel> pulled_models(const std::filesystem::path& cache);

/// Returns the pulled models and all other complete models of a family that coild serves, sorted by
/// name.
std::vector<CachedModel> cached_models(const std::filesystem::path& cache);

/// Returns the model that a name refers to, or null. Throws std::runtime_error if it could mean
/// several.
const CachedModel* find_model(std::span<const CachedModel> models, std::string_view name);

/// Removes a model, or a partial download of one. Throws std::runtime_error if there is none.
void remove_model(const std::filesystem::path& cache, const std::string& name);

}  // namespace coild::model
