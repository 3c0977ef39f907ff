#include "model/architectures/architecture.h"

#include <string>

#include "model/architectures/gpt2.h"

namespace coild::model {

const Architecture& find_architecture(JsonValue config) {
    const JsonValue model_type = config["model_type"];
    std::string known;
    for (const Architecture* architecture : {&gpt2}) {
        if (model_type && model_type.text() == architecture->model_type) return *architecture;
        known.append(known.empty() ? "" : ", ").append(architecture->model_type);
    }
    model_type.refuse("the architectures that coild serves are: " + known);
}

}  // namespace coild::model
