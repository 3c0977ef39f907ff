// The request options that constrain the output.
#pragma once

#include <optional>
#include <string_view>

#include "daemon/schema/field.h"
#include "model/constraint/constraint.h"

namespace coild::daemon {

struct OutputConstraint {
    std::string_view field;  ///< The option that asked for it.
    model::Constraint definition;
};

/// `response_format`, `regex`, `grammar` and `choice`, of which a request may have one.
Fields fields_of(std::optional<OutputConstraint>& target);

/// The same options under vLLM's and llama.cpp's names.
Fields peer_fields_of(std::optional<OutputConstraint>& target);

}  // namespace coild::daemon
