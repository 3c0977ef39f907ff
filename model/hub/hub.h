#pragma once

#include <filesystem>
#include <string>

#include "model/hub/settings.h"
#include "model/io/progress.h"

namespace coild::model {

/// When the hub is asked. `latest` asks it even if the cache has the model.
enum class Fetch { never, if_missing, latest };

/// Returns the path to open a model from. `name` is a folder, a GGUF file, or a hub name whose
/// files are taken from the Hugging Face cache.
std::filesystem::path locate(const std::string& name, const std::string& revision,
                             const Progress& progress, Fetch fetch = Fetch::if_missing);

/// Returns the cached snapshot of a hub model, or its GGUF file there. An empty revision means
/// "main". A cached model needs no network access. The hub is asked only about optional files of
/// which the cache has no record, and the model is returned even if that fails.
std::filesystem::path fetch_model(const std::string& name, const std::string& revision,
                                  const Progress& progress, const HubSettings& settings,
                                  Fetch fetch = Fetch::if_missing);

}  // namespace coild::model
