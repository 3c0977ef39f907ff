#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "model/io/progress.h"

namespace coild::daemon {

/// Shows slow jobs on standard error: as a bar on a terminal, else as a line every few seconds.
class ProgressBar {
public:
    ProgressBar();
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar() { clear(); }

    /// `total` is 0 when it is unknown. A new `what` starts a new job.
    void show(std::string_view what, std::uint64_t done, std::uint64_t total);

    /// Calls show(), so it must not outlive the bar.
    model::Progress callback();

    /// Takes the bar off the terminal.
    void clear();

private:
    using Clock = std::chrono::steady_clock;

    std::string figures(std::uint64_t done, std::uint64_t total, Clock::time_point now) const;

    bool terminal_;
    bool visible_ = false;
    std::string what_;
    Clock::time_point started_;
    std::uint64_t done_at_start_ = 0;  ///< A resumed download does not start from nothing.
    Clock::time_point next_draw_;
};

}  // namespace coild::daemon
