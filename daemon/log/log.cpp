#include "daemon/log/log.h"

#include <fmt/chrono.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "daemon/log/sink.h"

namespace coild::daemon {
namespace {

/// spdlog passes only text to a formatter. This mark says that the text is a JSON object.
constexpr const char* record_mark = "record";

/// The logger is named after its format, so that spdlog's registry is the only global state.
constexpr std::array<std::string_view, 3> log_format_names{"text", "journal", "json"};

/// Child processes inherit the variable, so it counts only if it describes our standard error.
bool stderr_is_journal() {
    const char* stream = std::getenv("JOURNAL_STREAM");
    struct stat status {};
    return stream && fstat(STDERR_FILENO, &status) == 0 &&
           stream == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

std::string journal_lines(spdlog::level::level_enum level, std::string_view message) {
    constexpr std::array priorities{LOG_DEBUG, LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR, LOG_CRIT};
    const std::string prefix = fmt::format("<{}>", priorities.at(level));
    std::string lines = prefix;
    for (const char letter : message) {
        lines += letter;
        if (letter == '\n') lines += prefix;
    }
    return lines + '\n';
}

std::string json_line(const spdlog::details::log_msg& entry, std::string_view message) {
    using namespace std::chrono;
    const auto time_ms = duration_cast<milliseconds>(entry.time.time_since_epoch()).count();
    const auto level = spdlog::level::to_string_view(entry.level);
    Json line;
    line["time"] = fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(time_ms / 1000), time_ms % 1000);
    line["level"] = std::string_view(level.data(), level.size());
    if (entry.source.funcname == record_mark) {
        line.update(Json::parse(message));
    } else {
        line["message"] = message;
    }
    return to_line(line) + '\n';
}

/// The message and then name=value pairs. A value is JSON, without the quotes if it is a plain
/// word.
std::string text_record(std::string_view message, const Json& values) {
    std::string line(message);
    for (const auto& [name, value] : values.get_ref<const Json::object_t&>()) {
        const std::string text = to_line(value);
        const bool is_word =
            value.is_string() && text.size() > 2 && text.find_first_of(" \\=") == text.npos;
        line += fmt::format(" {}={}", name, is_word ? text.substr(1, text.size() - 2) : text);
    }
    return line;
}

class MachineFormatter : public spdlog::formatter {
public:
    explicit MachineFormatter(LogFormat format) : format_(format) {}

    void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
        const std::string_view message(entry.payload.data(), entry.payload.size());
        out.append(format_ == LogFormat::json ? json_line(entry, message)
                                              : journal_lines(entry.level, message));
    }

    std::unique_ptr<formatter> clone() const override {
        return std::make_unique<MachineFormatter>(format_);
    }

private:
    LogFormat format_;
};

}  // namespace

LogFormat log_format_named(std::string_view name) {
    const auto found = std::ranges::find(log_format_names, name);
    if (found != log_format_names.end()) return LogFormat(found - log_format_names.begin());
    return stderr_is_journal() ? LogFormat::journal : LogFormat::text;
}

void start_log(LogFormat format) {
    spdlog::sink_ptr sink = std::make_shared<LogSink>();
    if (isatty(STDERR_FILENO) == 1) sink = std::make_shared<spdlog::sinks::stderr_color_sink_mt>();
    const auto logger = std::make_shared<spdlog::logger>(
        std::string(log_format_names.at(static_cast<std::size_t>(format))), sink);
    if (format == LogFormat::text) {
        logger->set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v");
    } else {
        logger->set_formatter(std::make_unique<MachineFormatter>(format));
    }
    spdlog::set_default_logger(logger);
}

LogFormat log_format() {
    return log_format_named(spdlog::default_logger_raw()->name());
}

void log_record(spdlog::level::level_enum level, std::string_view message, const Json& values) {
    if (log_format() != LogFormat::json)
        return spdlog::log(level, "{}", text_record(message, values));
    Json record{{"message", message}};
    record.update(values);
    spdlog::default_logger_raw()->log({nullptr, 0, record_mark}, level, to_line(record));
}

}  // namespace coild::daemon
