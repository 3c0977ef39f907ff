// The request options that constrain the output.
#pragma once

#include <optional>
#include <string_view>

#include "daemon/schema/field.h"
#include "model/constraint/constraint.h"

namespace coild::daemon {

struct OutputForm {
    std::string_view field;  ///< The option that asked for it.
    model::Constraint constraint;
};

/// `response_format`, `regex` and `choice`, of which a request may have one.
Fields fields_of(std::optional<OutputForm>& form);

/// The same under vLLM's names, old and new.
Fields vllm_fields_of(std::optional<OutputForm>& form);

}  // namespace coild::daemon
