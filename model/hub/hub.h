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

/// What `locate` does with a hub name. An empty revision means "main". If the cache has all that
/// the revision needs, the network is not touched.
std::filesystem::path fetch_model(const std::string& name, const std::string& revision,
                                  const Progress& progress, const HubSettings& settings);

}  // namespace coild::model
