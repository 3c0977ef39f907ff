// The tools that a chat request offers, and the calls of them in its replies.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "daemon/schema/json_writer.h"
#include "daemon/service/chat.h"
#include "daemon/service/request.h"
#include "model/chat/call_reader.h"

namespace coild::daemon::http {

struct ToolList {
    std::string json;  ///< All that the client wrote, for the template.
    std::vector<std::string> names;
    std::vector<std::string> schemas;  ///< Of each tool's arguments.
};

struct ToolChoice {
    enum class Kind { none, automatic, required };

    Kind kind = Kind::automatic;
    std::optional<std::string> name;  ///< The one tool that is required.
};

struct ToolOptions {
    ToolList tools;
    ToolChoice choice;
    bool parallel = true;

    bool may_call() const;
};

Fields tool_fields(ToolOptions& options);

/// The replies to a request that may call tools.
class ToolReplies {
public:
    /// Adds the tools to `request`'s conversation, and the calls to its constraint. Throws
    /// RequestError.
    ToolReplies(const ToolOptions& options, const Chat& chat, GenerateRequest& request);
    ToolReplies(const ToolReplies&) = delete;
    ToolReplies& operator=(const ToolReplies&) = delete;

    /// Adds `content` and `tool_calls` to a choice's message or delta.
    void write(JsonWriter& json, std::size_t choice, std::string_view text, bool is_last);

    bool has_calls(std::size_t choice) const { return readers_[choice].has_calls(); }

private:
    model::CallPatterns patterns_;
    std::vector<model::CallReader> readers_;
    bool stream_;
};

}  // namespace coild::daemon::http
