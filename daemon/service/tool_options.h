// The request options that offer tools to the model. They have OpenAI's shapes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/schema/field.h"
#include "model/chat/reply_rules.h"

namespace coild::daemon {

struct ToolList {
    std::string json;  ///< The list as the client wrote it, for the chat template.
    std::vector<model::Tool> tools;
};

struct ToolChoice {
    enum class Kind { none, automatic, required };

    Kind kind = Kind::automatic;
    std::optional<std::vector<std::string>> names;  ///< Set if only these may be called.
};

struct ToolOptions {
    ToolList list;
    ToolChoice choice;
    bool parallel = true;

    /// Whether the output may hold tool calls.
    bool may_call() const;

    /// Those that may be called. Throws RequestError if the choice names one that is not there.
    std::vector<model::Tool> callable() const;
};

Fields fields_of(ToolOptions& options);

}  // namespace coild::daemon
