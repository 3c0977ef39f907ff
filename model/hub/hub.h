#pragma once

#include <filesystem>
#include <string>

#include "model/hub/settings.h"
#include "model/io/progress.h"

namespace coild::model {

/// Returns the path to open a model from. `name` is a folder, a GGUF file, or a hub name whose
/// files are taken from the Hugging Face cache and downloaded into it when they are missing.
std::filesystem::path locate(const std::string& name, const std::string& revision,
                             const Progress& progress);

/// Returns the cached snapshot of a hub model, and downloads it first if it is incomplete. An empty
/// revision means "main". A complete snapshot needs no network access.
std::filesystem::path fetch_model(const std::string& name, const std::string& revision,
                                  const Progress& progress, const HubSettings& settings);

}  // namespace coild::model
