#include "daemon/service/model_registry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "daemon/schema/error.h"
#include "daemon/schema/wording.h"

namespace coild::daemon {

ModelRegistry::ModelRegistry(std::vector<Pointer> models) : models_(std::move(models)) {
    if (models_.empty()) throw std::invalid_argument("There is no model to serve.");
    for (const Pointer& model : models_) {
        if (&find(model->name()) != &model)
            throw std::invalid_argument(
                fmt::format("Two models are named {}.", quote(model->name())));
    }
}

const ModelRegistry::Pointer& ModelRegistry::find(std::string_view name) const {
    std::vector<std::string> others;
    for (const Pointer& model : models_) {
        if (model->name() == name) return model;
        others.push_back(quote(model->name()));
    }
    throw RequestError(errors::not_found,
                       fmt::format("There is no model {} here; this daemon serves {}.", quote(name),
                                   fmt::join(others, ", ")),
                       "model");
}

const ModelRegistry::Pointer& ModelRegistry::resolve(const ModelRequest& request) const {
    return request.model.empty() ? default_model() : find(request.model);
}

}  // namespace coild::daemon
