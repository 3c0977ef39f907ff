#include "daemon/cli/progress_bar.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "daemon/log/log.h"

namespace coild::daemon {
namespace {

constexpr std::chrono::milliseconds terminal_interval{100};
constexpr std::chrono::milliseconds log_interval{5000};
constexpr std::size_t bar_columns = 24;

std::size_t terminal_columns() {
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar()
    : terminal_(isatty(STDERR_FILENO) == 1 && log_format() == LogFormat::text) {}

void ProgressBar::show(std::string_view what, std::uint64_t done, std::uint64_t total) {
    const auto now = Clock::now();
    if (what != what_) {
        what_ = what;
        started_ = now;
        done_at_start_ = done;
        next_draw_ = terminal_ ? now : now + log_interval;
    }
    if (total > 0 && done >= total) return clear();
    if (now < next_draw_) return;
    next_draw_ = now + (terminal_ ? terminal_interval : log_interval);
    if (log_format() != LogFormat::text)
        return spdlog::info("{} {}", what, figures(done, total, now));
    if (!terminal_) {
        std::cerr << fmt::format("{} {}\n", what, figures(done, total, now));
        return;
    }
    const std::string bar =
        total == 0
            ? ""
            : fmt::format("[{:.<{}}] ", std::string(bar_columns * done / total, '#'), bar_columns);
    // A line that wraps cannot be drawn over, so the job's name comes last and may be cut.
    const std::string line = fmt::format("{}{}  {}", bar, figures(done, total, now), what);
    std::cerr << fmt::format("\r{}\x1b[K", line.substr(0, terminal_columns() - 1));
    visible_ = true;
}

model::Progress ProgressBar::callback() {
    return [this](std::string_view what, std::uint64_t done, std::uint64_t total) {
        show(what, done, total);
    };
}

void ProgressBar::clear() {
    if (visible_) std::cerr << "\r\x1b[K";
    visible_ = false;
}

std::string ProgressBar::figures(std::uint64_t done, std::uint64_t total,
                                 Clock::time_point now) const {
    if (total == 0) return done == 0 ? "..." : std::to_string(done);
    std::string text = fmt::format("{}%", 100 * done / total);
    const std::chrono::duration<double> elapsed = now - started_;
    if (done > done_at_start_ && elapsed.count() >= 1) {
        const double rate = static_cast<double>(done - done_at_start_) / elapsed.count();
        const auto seconds = static_cast<std::uint64_t>(static_cast<double>(total - done) / rate);
        text += fmt::format(", {}:{:02} left", seconds / 60, seconds % 60);
    }
    return text;
}

}  // namespace coild::daemon
