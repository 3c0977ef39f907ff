// The log goes through spdlog to standard error, with one line for each message.
#pragma once

#include <spdlog/common.h>

#include <string_view>

#include "daemon/schema/json.h"

namespace coild::daemon {

enum class LogFormat {
    text,     ///< With the time and the level.
    journal,  ///< With the priority prefix that journald reads.
    json,
};

/// An empty name gives `journal` if standard error goes to the journal, and `text` otherwise.
LogFormat log_format_named(std::string_view name);

/// No other thread may be logging.
void start_log(LogFormat format);
LogFormat log_format();

/// Logs a message with the members of the object `values`. They become members of the line in a
/// JSON log, and name=value pairs in the other formats.
void log_record(spdlog::level::level_enum level, std::string_view message, const Json& values);

}  // namespace coild::daemon
