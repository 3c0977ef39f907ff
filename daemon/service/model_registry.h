#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "daemon/service/request.h"
#include "daemon/service/served_model.h"

namespace coild::daemon {

/// The models that the daemon serves. A request shares the ownership of its model until it ends.
class ModelRegistry {
public:
    using Pointer = std::shared_ptr<ServedModel>;

    /// The last model is the default. Throws std::invalid_argument if there is no model, or if two
    /// have the same name.
    explicit ModelRegistry(std::vector<Pointer> models);

    /// Throws RequestError if no model has this name.
    const Pointer& find(std::string_view name) const;

    /// The model that the request names, or the default if it names none. Throws RequestError.
    const Pointer& resolve(const ModelRequest& request) const;

    const Pointer& default_model() const { return models_.back(); }
    const std::vector<Pointer>& all() const { return models_; }

private:
    std::vector<Pointer> models_;
};

}  // namespace coild::daemon
