// The log goes through spdlog to standard error, one line for each message, in one of three forms.
#pragma once

#include <spdlog/common.h>

#include <string>
#include <string_view>

#include "daemon/schema/json_writer.h"

namespace coild::daemon {

enum class LogFormat {
    text,     ///< With the time and the level.
    journal,  ///< With the priority prefix that journald reads.
    json,
};

/// `name` is one of the above. Empty chooses `journal` if that is where standard error goes.
LogFormat log_format_named(std::string_view name);

/// No other thread may be logging.
void start_log(LogFormat format);
LogFormat log_format();

/// A message with named values, which are members of their own in a JSON log.
class LogRecord {
public:
    explicit LogRecord(std::string_view message);

    template <class T>
    LogRecord& add(std::string_view name, const T& value) {
        return add_json(name, JsonWriter().value(value).take());
    }

    void write(spdlog::level::level_enum level) const;

private:
    LogRecord& add_json(std::string_view name, std::string_view value);

    bool json_;
    std::string line_;
};

}  // namespace coild::daemon
