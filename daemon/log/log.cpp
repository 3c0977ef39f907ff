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

#include "daemon/log/sink.h"
#include "model/io/utf8.h"

namespace coild::daemon {
namespace {

/// Marks a message that LogRecord has already written as JSON members.
constexpr const char* record_mark = "record";

/// The logger's name says its form, so that spdlog's registry is the only global state.
constexpr std::array<std::string_view, 3> log_format_names{"text", "journal", "json"};

/// The variable is inherited, so it counts only if it names this very stream.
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
    JsonWriter json;
    json.open('{').member(
        "time", fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(time_ms / 1000), time_ms % 1000));
    json.member("level", std::string_view(level.data(), level.size()));
    if (entry.source.funcname == record_mark) {
        json.raw(message);
    } else {
        json.member("message", model::repair_utf8(message));  // A path need not be UTF-8.
    }
    return json.close('}').take() + '\n';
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

LogRecord::LogRecord(std::string_view message) : json_(log_format() == LogFormat::json) {
    line_ = json_ ? JsonWriter().member("message", message).take() : std::string(message);
}

LogRecord& LogRecord::add_json(std::string_view name, std::string_view value) {
    const bool is_word = value.size() > 2 && value.front() == '"' &&
                         value.find_first_of(" \\=") == std::string_view::npos;
    if (json_) {
        line_ += fmt::format(",\"{}\":{}", name, value);
    } else {
        line_ += fmt::format(" {}={}", name, is_word ? value.substr(1, value.size() - 2) : value);
    }
    return *this;
}

void LogRecord::write(spdlog::level::level_enum level) const {
    spdlog::default_logger_raw()->log({nullptr, 0, record_mark}, level, line_);
}

}  // namespace coild::daemon
