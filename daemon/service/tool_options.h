// The request options that offer tools to the model. They have OpenAI's shapes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/schema/field.h"

namespace coild::daemon {

struct ToolList {
    std::string json;  ///< The list as the client wrote it, for the chat template.
    std::vector<std::string> names;
    std::vector<std::string> schemas;  ///< Of each tool's arguments.
};

struct ToolChoice {
    enum class Kind { none, automatic, required };

    Kind kind = Kind::automatic;
    std::optional<std::string> name;  ///< Set if one particular tool is required.
};

struct ToolOptions {
    ToolList list;
    ToolChoice choice;
    bool parallel = true;

    /// Whether the output may hold tool calls.
    bool may_call() const;
};

Fields fields_of(ToolOptions& options);

}  // namespace coild::daemon
